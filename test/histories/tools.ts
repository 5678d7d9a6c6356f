import { defineTool, RetryableError } from "outlast";
import { z } from "zod";
import { untilAbort } from "../support/events.ts";
import { QUICK_RETRY } from "../support/harness.ts";

export const call = (...names: string[]) => ({ calls: names.map((tool, n) => ({ tool, input: { n } })) });
export const tool = { description: "A tool.", input: z.object({ n: z.number() }), retry: QUICK_RETRY };
export const fail = (error: Error) => Promise.reject(error);

/** A model that calls the tools that the user's message names, and then says "Done.". */
export function obedient({ text, step }: { text: string; step: number }) {
  return step === 0 && text.startsWith("Call ") ? call(...text.split(" ").slice(1)) : "Done.";
}

export const tools = {
  look: defineTool({ ...tool, effect: "read", run: ({ n }) => `page ${n} `.padEnd(2000, "x") }),
  down: defineTool({ ...tool, effect: "idempotent", fallback: "stale", run: () => fail(new Error("Down")) }),
  pay: defineTool({
    ...tool,
    effect: "once",
    run: (_, { attempt }) => (attempt > 1 ? "paid" : fail(new RetryableError("Busy"))),
  }),
  refund: defineTool({ ...tool, effect: "once", needsApproval: true, run: () => "refunded" }),
  lost: defineTool({
    ...tool,
    effect: "once",
    onUnknown: "hold",
    reconcile: () => undefined,
    run: () => fail(new Error("Lost")),
  }),
  slow: defineTool({ ...tool, effect: "once", run: (_, { signal }) => untilAbort(signal) }),
};
