import { setTimeout as delay } from "node:timers/promises";
import { bedrock, defineAgent, defineConfig, defineTool } from "outlast";
import { z } from "zod";
import { DESCRIPTION, INSTRUCTIONS, MODEL, MOST_STEPS, record } from "./task.ts";

const lookup = defineTool({
  description: DESCRIPTION,
  input: z.object({ n: z.number() }),
  effect: "read",
  ...(process.env.BENCH_NO_INLINE && { inline: false }),
  run: record,
});

const pay = defineTool({ description: "Pay for record n.", input: lookup.input, effect: "once", run: record });

const refund = defineTool({ ...pay, description: "Refund record n.", needsApproval: true });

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
  model: bedrock(MODEL),
  instructions: INSTRUCTIONS,
  tools: { lookup, pay, wait },
  limits: { steps: MOST_STEPS },
});

const refunds = defineAgent({ model: bedrock(MODEL), tools: { refund } });

export default defineConfig({ agents: { bench, refunds } });
