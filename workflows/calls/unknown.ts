import { patched } from "@temporalio/workflow";
import { failure, type Outcome, WORKER_LOST, withNote } from "../../core/journal/outcome.ts";
import type { Decision } from "../../core/journal/request.ts";
import type { HolderRef } from "../../core/wire/effect.ts";
import { reportToClaim } from "../claims/notes.ts";
import { awaitDecision, lateOutcomeOf, openRequest, requestFor } from "../requests/requests.ts";
import type { Conversation } from "../state.ts";
import { decisionOn } from "../step/open-step.ts";
import { attemptCall } from "./attempts.ts";
import type { KnownCall } from "./call.ts";
import { deliverResult } from "./deliver.ts";
import { CLAIMS_PATCH } from "./effects.ts";
import { type Approval, jobOf } from "./job.ts";

/** `holds` is unset for a call that took no claim. */
interface Lost {
  outcome: Outcome;
  holds?: HolderRef;
}

/**
 * Tries to learn what became of a call whose outcome was lost: from the tool's `reconcile`, then from its claim, then
 * from an operator. `lost` is undefined when a new run picks up a call that was already held.
 */
export async function settleUnknown(conversation: Conversation, known: KnownCall, lost?: Lost): Promise<Outcome> {
  const { tool, turn, call } = known;
  const entry = requestFor(conversation, call.id, "unknown");
  let held = entry?.request;
  const holds = lost?.holds ?? entry?.holds;
  const unknown = lost?.outcome ?? { ...failure("unknown_outcome", held?.reason ?? WORKER_LOST), input: held?.input };
  const approval = approvalOf(conversation, known);
  const input = unknown.input ?? approval?.input ?? call.input;
  const settled = (outcome: Outcome): Outcome => ({ ...unknown, error: undefined, ...outcome });
  const report = (holder: HolderRef, outcome: Outcome): Promise<Outcome> =>
    reportToClaim(jobOf(conversation, known), holder, outcome, input);

  if (!held) {
    const asks = tool.reconciles && !turn.cancelled;
    const found = asks ? await attemptCall(conversation, known, { mode: "reconcile", approval }) : undefined;
    // The call's own word outranks a check that may have looked too early. With a claim, the claim sees to that.
    const late = lateOutcomeOf(conversation, { callId: call.id });
    if (late && !holds) return settled({ status: "ok", result: late.result });
    const believed = found?.type === "outcome" && found.reconciled ? settled(found.outcome) : unknown;
    const outcome = holds ? await report(holds, believed) : believed;
    if (outcome.status !== "unknown" || !tool.holds || turn.cancelled) return outcome;
    held = openRequest(conversation, known, { kind: "unknown", input, reason: unknown.error?.message, holds }).request;
  }

  const decision = await awaitDecision(conversation, turn, held);
  if (decision.verdict !== "settled") return unknown;
  const { result } = decision;
  const isUnchecked =
    decision.happened && result !== undefined && !lateOutcomeOf(conversation, held) && patched(CLAIMS_PATCH);
  const delivered = isUnchecked ? await deliverResult(conversation, known, { input, result }) : undefined;
  const outcome = settled(settledOutcome(decision, delivered));
  return holds ? report(holds, outcome) : outcome;
}

/** What an operator's word makes of a call. `delivered` is its result after the tool's schema and the guardrail. */
export function settledOutcome({ happened, result, by, reason }: Decision, delivered: Outcome | undefined): Outcome {
  const found = `${by} found that the call ${happened ? "took" : "did not take"} effect${reason ? `: ${reason}` : "."}`;
  return happened ? withNote(delivered ?? { status: "ok", result }, found) : failure("failed", found);
}

function approvalOf(conversation: Conversation, { call }: KnownCall): Approval | undefined {
  const request = requestFor(conversation, call.id, "approval")?.request;
  return request && { input: decisionOn(conversation, request.id)?.input ?? request.input };
}
