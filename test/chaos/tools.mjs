// How the run's tools are made. Each reports to the ledger, where a fault may be waiting for it.
import { setTimeout as delay } from "node:timers/promises";
import { defineTool, RetryableError, ToolError } from "outlast";
import { z } from "zod";
import { report } from "./report.mjs";

export const input = z.object({
  op: z.string(),
  fate: z.enum(["fine", "busy", "declined", "lost", "mute"]),
  ms: z.number(),
});
export const retry = { attempts: 4, delay: "50ms" };

export function callOf(tool, { op }, { idempotencyKey: key, attempt, workflowId, callId }) {
  return { tool, op, key, attempt, workflowId, callId, pid: process.pid };
}

export function optionsOf(name, effect) {
  const check = (input, context) => report("before the mark", callOf(name, input, context));
  const description = `A tool whose effect is ${effect}.`;
  return { description, input, effect, timeout: process.env.TOOL_TIMEOUT, heartbeatTimeout: "3s", retry, check };
}

/** Like most real tools, these ignore their abort signal. */
export function runOf(name, effect, padding = 0) {
  return async (input, context) => {
    const call = callOf(name, input, context);
    await report("after the mark", call);
    if (input.fate === "declined") throw new ToolError("Declined.");
    if (input.fate === "busy" && context.attempt === 1) throw new RetryableError("Busy.");
    if (!(await report("after the effect", call))) throw new ToolError("Voided.");
    await delay(input.ms);
    const { aborted, reason } = context.signal;
    if (aborted && effect !== "read") await report("aborted", { ...call, why: String(reason) });
    const isLost = input.fate === "lost" && (effect === "once" || context.attempt === 1);
    if (isLost || input.fate === "mute") throw new Error("The answer was lost.");
    return input.op.padEnd(padding, "x");
  };
}

export function toolOf(name, effect, { padding, ...options } = {}) {
  return defineTool({ ...optionsOf(name, effect), run: runOf(name, effect, padding), ...options });
}
