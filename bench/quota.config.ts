import { bedrock, defineAgent, defineConfig, defineTool } from "outlast";
import { z } from "zod";
import { DESCRIPTION, INSTRUCTIONS, MODEL } from "./task.ts";

const tokensPerMinute = Number(process.env.BENCH_TOKENS_PER_MINUTE);

const lookup = defineTool({ description: DESCRIPTION, input: z.object({}), effect: "read", run: () => "Found." });

const bench = defineAgent({
  model: bedrock(MODEL, { maxTokens: 1000, ...(tokensPerMinute > 0 && { quota: { tokensPerMinute } }) }),
  instructions: INSTRUCTIONS,
  tools: { lookup },
});

export default defineConfig({ agents: { bench } });
