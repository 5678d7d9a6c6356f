import { setTimeout as delay } from "node:timers/promises";
import { bedrock, defineAgent, defineConfig, defineTool } from "outlast";
import { z } from "zod";

const lookup = defineTool({
  description: "Look up record n.",
  input: z.object({ n: z.number() }),
  effect: "read",
  run: ({ n }) => ({ n, text: `Record ${n}. `.padEnd(4096, "lorem ipsum ") }),
});

const wait = defineTool({
  description: "Wait a minute, on the first attempt only.",
  input: z.object({}),
  effect: "read",
  async run(_, { attempt, signal, progress }) {
    progress("Waiting");
    if (attempt === 1) await delay(50_000, undefined, { signal }).finally(() => console.log("Stopped waiting"));
  },
});

/** Everything is at its default but the step limit. */
const bench = defineAgent({
  model: bedrock("us.anthropic.claude-sonnet-4-5-20250929-v1:0"),
  instructions: "Look up records.",
  tools: { lookup, wait },
  limits: { steps: 5000 },
});

export default defineConfig({ agents: { bench } });
