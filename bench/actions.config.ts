import { setTimeout as delay } from "node:timers/promises";
import { bedrock, defineAgent, defineConfig, defineTool } from "outlast";
import { z } from "zod";
import { DESCRIPTION, MODEL, MOST_STEPS, record } from "./task.ts";

const PROGRESS_MS = 50;

const lookup = defineTool({
  description: DESCRIPTION,
  input: z.object({ n: z.number() }),
  effect: "read",
  run: record,
});

const pay = defineTool({ ...lookup, description: "Pay for record n.", effect: "once" });

const work = defineTool({
  description: "Work for some seconds.",
  input: z.object({ seconds: z.number(), reports: z.boolean() }),
  effect: "read",
  timeout: "1h",
  async run({ seconds, reports }, { signal, progress }) {
    for (const end = Date.now() + seconds * 1000; Date.now() < end; await delay(PROGRESS_MS, undefined, { signal }))
      if (reports) progress(`${end - Date.now()} ms to go`);
  },
});

const bench = defineAgent({ model: bedrock(MODEL), tools: { lookup, pay, work }, limits: { steps: MOST_STEPS } });

/** A conversation rests after a second, so that the job need not wait five minutes for what that brings. */
export default defineConfig({ agents: { bench }, idleRollover: "1s" });
