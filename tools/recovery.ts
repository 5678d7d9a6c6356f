import { causeOf } from "../core/base/text.ts";
import { failure, type Outcome, unknownOutcome, withNote } from "../core/journal/outcome.ts";
import type { CallResult } from "../core/wire/activities.ts";
import { type Arguments, type Call, contextOf, toolDeadline } from "./call.ts";
import { idempotencyKeyOf } from "./effect.ts";
import { deliver } from "./results/deliver.ts";
import { toJson } from "./results/index.ts";
import { shape } from "./results/shape.ts";

/** A fallback stands in for the whole answer, so neither `output` nor `toModel` applies to it. */
export async function fallBack(call: Call, args: Arguments): Promise<Outcome> {
  const { fallback } = call.tool;
  const error = call.task.before?.failures.at(-1)?.error ?? "";
  try {
    if (fallback === undefined) throw new Error("This worker's tool has no fallback.");
    const value = await toolDeadline(call).run((signal) => {
      const context = { ...contextOf(call, idempotencyKeyOf(call, args), signal), error };
      return typeof fallback === "function" ? fallback(args.value, context) : fallback;
    });
    const { json, attachments } = toJson(value);
    return await deliver(call, { forModel: json, attachments });
  } catch (thrown) {
    call.logDetail("warn", "The fallback threw", causeOf(thrown), thrown);
    return failure("failed", causeOf(thrown));
  }
}

/** Asks the tool what became of a call whose outcome was lost. Anything but a clear answer leaves it unknown. */
export async function reconcile(call: Call, args: Arguments): Promise<Extract<CallResult, { type: "outcome" }>> {
  const found = await toolDeadline(call)
    .run((signal) => call.tool.reconcile?.(args.value, contextOf(call, idempotencyKeyOf(call, args), signal)))
    .catch((thrown: unknown) => call.logDetail("warn", "reconcile threw", causeOf(thrown), thrown));
  if (found?.happened === false) {
    const outcome = failure(
      "failed",
      "The call was interrupted. A check afterwards found that it did not take effect.",
    );
    return { type: "outcome", outcome, reconciled: true };
  }
  if (found?.happened !== true) return { type: "outcome", outcome: unknownOutcome("reconcile could not tell.") };
  const outcome = found.result === undefined ? { status: "ok" as const } : await lateOutcome(call, found.result);
  const note = "The call was interrupted. A check afterwards found that it took effect.";
  return { type: "outcome", outcome: withNote(outcome, note), reconciled: true };
}

/** The outcome for a result that did not come the ordinary way. */
export async function lateOutcome(call: Call, returned: unknown): Promise<Outcome> {
  const shaped = await shape(call, returned);
  return "status" in shaped ? shaped : deliver(call, shaped);
}
