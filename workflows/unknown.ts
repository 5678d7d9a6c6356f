import { failure, type Outcome, WORKER_LOST } from "../core/outcome.ts";
import { attemptCall } from "./attempts.ts";
import type { KnownCall } from "./call.ts";
import type { Approval } from "./job.ts";
import { awaitDecision, lateOutcomeOf, openRequest, requestFor } from "./requests.ts";
import type { Conversation } from "./state.ts";
import { decisionOn } from "./step.ts";

/**
 * Tries to learn what became of a call whose outcome was lost: from the tool's `reconcile`, then from an operator.
 * `lost` is undefined when a new run picks up a call that was already held.
 */
export async function settleUnknown(conversation: Conversation, known: KnownCall, lost?: Outcome): Promise<Outcome> {
  const { tool, turn, call } = known;
  let held = requestFor(conversation, call.id, "unknown")?.request;
  const unknown = lost ?? { ...failure("unknown_outcome", held?.reason ?? WORKER_LOST), input: held?.input };
  const approval = approvalOf(conversation, known);
  const settled = (outcome: Outcome): Outcome => ({ ...unknown, error: undefined, ...outcome });

  if (!held) {
    const asks = tool.reconciles && !turn.cancelled;
    const found = asks ? await attemptCall(conversation, known, { mode: "reconcile", approval }) : undefined;
    // The call's own word outranks a check that may have looked too early.
    const late = lateOutcomeOf(conversation, call.id);
    if (late) return settled({ status: "ok", result: late.result });
    if (found?.type === "outcome" && found.reconciled) return settled(found.outcome);
    if (!tool.holds || turn.cancelled) return unknown;
    const input = unknown.input ?? approval?.input ?? call.input;
    held = openRequest(conversation, known, { kind: "unknown", input, reason: unknown.error?.message }).request;
  }

  const { verdict, happened, result, by, reason } = await awaitDecision(conversation, turn, held);
  if (verdict !== "settled") return unknown;
  const found = `${by} found that the call ${happened ? "took" : "did not take"} effect${reason ? `: ${reason}` : "."}`;
  return settled(happened ? { status: "ok", result, note: found } : failure("failed", found));
}

function approvalOf(conversation: Conversation, { call }: KnownCall): Approval | undefined {
  const request = requestFor(conversation, call.id, "approval")?.request;
  return request && { input: decisionOn(conversation, request.id)?.input ?? request.input };
}
