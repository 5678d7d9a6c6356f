import type { Json } from "../core/json.ts";
import type { Outcome } from "../core/outcome.ts";
import { causeOf } from "../core/text.ts";
import { recordLate } from "../tools/audit.ts";
import type { Call } from "../tools/call.ts";
import { lateOutcome } from "../tools/recovery.ts";
import { cutJson } from "../tools/results/index.ts";
import type { Heartbeat } from "./heartbeat.ts";
import { signalConversation } from "./workflow.ts";

const LATE_BYTES = 4096;

/** Tells the conversation of a `once` call that succeeds after it was given up as unknown. It is best effort. */
export async function reportLate(
  call: Call,
  { outcome, late }: { outcome: Outcome; late?: Promise<unknown> },
  heartbeat: Heartbeat,
): Promise<void> {
  const input = outcome.input ?? call.task.input;
  if (outcome.status === "ok" && (await heartbeat.isLost())) await send(call, input, outcome);
  // A late failure says nothing new: the outcome stays unknown.
  late?.then(async (returned) => send(call, input, await lateOutcome(call, returned))).catch(() => {});
}

async function send(call: Call, input: Json, { result = null }: Outcome): Promise<void> {
  const { task, name, workflowId, log } = call;
  log("warn", "The call succeeded after its outcome was given up as unknown.");
  // The model would be told, and it knows nothing of a hook's calls.
  if (task.hook) return recordLate(call, input);
  const late = { turn: task.turn, callId: task.callId, tool: name, result: cutJson(result, LATE_BYTES).json };
  await signalConversation(workflowId, "late", late).catch((error: unknown) => {
    log("warn", `The conversation could not be told: ${causeOf(error)}`);
    return recordLate(call, input);
  });
}
