import { CancellationScope, condition, patched } from "@temporalio/workflow";
import { type Json, jsonBytes } from "../../core/base/json.ts";
import { BY_OUTLAST, seqOfCallId } from "../../core/base/names.ts";
import { SIZES } from "../../core/base/sizes.ts";
import type { Entry, EntryOf } from "../../core/journal/entries.ts";
import { failure, type Outcome, WORKER_LOST, withNote, withWishes } from "../../core/journal/outcome.ts";
import type { Decision } from "../../core/journal/request.ts";
import type { Signals } from "../../core/wire/conversation.ts";
import type { HolderRef } from "../../core/wire/effect.ts";
import { requestIdOf } from "../../core/wire/unknown.ts";
import { childOf } from "../children/children.ts";
import { reportToClaim } from "../claims/notes.ts";
import { awaitDecision, lateOutcomeOf, openRequest, recordDecision } from "../requests/requests.ts";
import type { Conversation, ConversationView } from "../state.ts";
import { decisionOn, openCalls, openRequests, requestFor } from "../step/open-step.ts";
import { noteLate } from "../undo/ledger.ts";
import { dropWakeups } from "../wakeups.ts";
import { type CallEnd, deliverResult, reconcileCall } from "./attempts.ts";
import type { KnownCall } from "./call.ts";
import { CLAIMS_PATCH } from "./effects.ts";
import { prepareCall } from "./task.ts";

/**
 * Tries to learn what became of a call whose outcome was lost: from the tool's `reconcile`, then from its claim, then
 * from an operator. `lost` is undefined when a new run picks up a call that was already held.
 */
export async function settleUnknown(conversation: Conversation, known: KnownCall, lost?: CallEnd): Promise<Outcome> {
  const { tool, turn, call } = known;
  const entry = requestFor(conversation, call.id, "unknown");
  let held = entry?.request;
  const holds = lost?.holds ?? entry?.holds;
  const unknown =
    lost?.outcome ??
    withWishes({ ...failure("unknown_outcome", held?.reason ?? WORKER_LOST), input: held?.input }, entry?.wishes);
  const approval = approvalOf(conversation, known);
  const input = unknown.input ?? approval?.input ?? call.input;
  const settled = (outcome: Outcome): Outcome => ({ ...unknown, error: undefined, ...outcome });
  const report = (holder: HolderRef, outcome: Outcome): Promise<Outcome> =>
    reportToClaim(prepareCall(conversation, known), holder, outcome, input);

  if (!held) {
    const asks = tool.reconciles && !turn.cancelled;
    const found = asks ? await reconcileCall(conversation, known, approval) : undefined;
    // The tool's own late result outranks `reconcile`, which may have looked too early. A claim applies that rule itself.
    const late = lateOutcomeOf(conversation, { callId: call.id });
    if (late && !holds) return settled({ status: "ok", result: late.result });
    const believed = found?.type === "outcome" && found.reconciled ? settled(found.outcome) : unknown;
    if (holds && tool.holds) conversation.nearlyHeld.add(requestIdOf(holds.holder));
    const outcome = holds ? await report(holds, believed) : believed;
    if (holds) conversation.nearlyHeld.delete(requestIdOf(holds.holder));
    if (outcome.status !== "unknown" || !tool.holds || turn.cancelled) return outcome;
    held = openRequest(conversation, known, {
      kind: "unknown",
      input,
      reason: unknown.error?.message,
      holds,
      wishes: unknown.wishes,
    }).request;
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

/** The outcome of a call that an operator has settled. `delivered` is its result after the tool's schema and the guardrail. */
export function settledOutcome({ happened, result, by, reason }: Decision, delivered: Outcome | undefined): Outcome {
  const found = `${by} found that the call ${happened ? "took" : "did not take"} effect${reason ? `: ${reason}` : "."}`;
  return happened ? withNote(delivered ?? { status: "ok", result }, found) : failure("failed", found);
}

function approvalOf(conversation: ConversationView, { call }: KnownCall): { input: Json } | undefined {
  const request = requestFor(conversation, call.id, "approval")?.request;
  return request && { input: decisionOn(conversation, request.id)?.input ?? request.input };
}

/** Records what became of a call that was given up as unknown, unless the journal says the same already. */
export function acceptLateOutcome(conversation: Conversation, late: Partial<Signals["late"]>): void {
  const { state, journal } = conversation;
  const callId = callIdOf(conversation, late);
  const { turn, tool, result = null, error, note, whole, cut, attachments, requestId, decision, undo } = late;
  if (!turn || !callId || !tool || jsonBytes(late) > SIZES.page) return;
  if (late.actorId !== undefined && (late.actorId !== state.actor?.id || late.tenant !== state.actor.tenant)) return;
  const details = { callId, tool, result, error, note, whole, cut, attachments, requestId, decision, undo };
  if (late.subAgent) {
    noteLate(state, late.subAgent, details);
    return;
  }
  // A reset has removed the call, but the audit still needs its outcome. If the model asks for the call again, its claim has the outcome.
  if (requestId && (seqOfCallId(callId) ?? 0) >= journal.head.seq) {
    journal.append(turn, { type: "late_outcome", ...details, attachments: undefined, takenBack: true });
    return;
  }

  const isHeld = (): boolean => openRequests(conversation).some(({ id }) => id === requestId);
  const hasOutcome = (): boolean => !openCalls(conversation).includes(callId) && !childOf(conversation, callId);
  // The signal came before the call's own outcome, which will most likely say the same. Look again after that.
  if ((error || decision) && !isHeld() && !hasOutcome()) {
    state.overtaking = [...(state.overtaking ?? []), late];
    const waiting = CancellationScope.nonCancellable(() => condition(() => isHeld() || hasOutcome()));
    void waiting.then(() => {
      state.overtaking = state.overtaking?.filter((each) => each !== late);
      acceptLateOutcome(conversation, late);
    });
    return;
  }

  const isOfCall = (entry: Entry): entry is EntryOf<"late_outcome" | "outcome" | "result"> =>
    ((entry.type === "late_outcome" && !entry.takenBack) || (requestId !== undefined && isKnownOutcome(entry))) &&
    entry.callId === callId;
  const known = journal.context.findLast(isOfCall);
  const isKnown = known !== undefined && Boolean(known.error) === Boolean(error);
  if (isKnown && !decision) return;
  // While the turn waits on this call's request, a decision wakes it, and it reads the outcome from the claim.
  if (requestId && (decision || error) && isHeld()) {
    const ours = { requestId, by: BY_OUTLAST, verdict: "settled", happened: error?.kind !== "failed" } as const;
    recordDecision(conversation, decision ?? ours);
  } else {
    // The turn has read this settlement from the claim, and made it the call's own outcome.
    const isRead = isKnown && known.type !== "late_outcome" && patched("settlement-told-once");
    journal.append(turn, { type: "late_outcome", ...details, ...(isRead && { known: true }) });
    if (error?.kind === "failed") dropWakeups(conversation, (wakeup) => wakeup.callId === callId);
  }
}

/** A claim knows a background call by the id that it began with, and a reset may have changed that. */
function callIdOf(
  { state }: ConversationView,
  { callId, requestId = "" }: Partial<Signals["late"]>,
): string | undefined {
  const adopted = state.adoptedCalls?.[requestId] ?? callId;
  return adopted !== callId && patched("late-follows-reset") ? adopted : callId;
}

/** Goes on with the late outcomes that the last run was still holding back. */
export function resumeLateOutcomes(conversation: Conversation): void {
  for (const late of conversation.state.overtaking?.splice(0) ?? []) acceptLateOutcome(conversation, late);
}

function isKnownOutcome(entry: Entry): entry is EntryOf<"outcome" | "result"> {
  return (entry.type === "outcome" || entry.type === "result") && (entry.status === "ok" || entry.status === "error");
}
