import { condition, isCancellation, patched, workflowInfo } from "@temporalio/workflow";
import { hashOf } from "../../core/base/hash.ts";
import { BY_OUTLAST } from "../../core/base/names.ts";
import type { EntryOf, RequestDetails } from "../../core/journal/entries.ts";
import type { Decision, Request } from "../../core/journal/request.ts";
import type { Signals } from "../../core/wire/conversation.ts";
import { requestIdOf } from "../../core/wire/unknown.ts";
import type { KnownCall } from "../calls/call.ts";
import { childAt, childOf } from "../children/children.ts";
import { post, signalTo, tellParent, watchParents } from "../children/signals.ts";
import { requestSummary } from "../operator/summaries.ts";
import { publishMemo } from "../record.ts";
import { type Conversation, type ConversationView, specOf, type Turn } from "../state.ts";
import { decisionOn, openRequests, stepEntries } from "../step/open-step.ts";
import { notify } from "./notices.ts";

/** The top decides when a sub-agent's request expires. The sub-agent does so only if it has not heard by then. */
const TOP_SILENT_MS = 5 * 60_000;
const NONCE_PATCH = "decider-by-nonce";

export function openRequest(
  conversation: Conversation,
  { turn, call, tool }: Pick<KnownCall, "turn" | "call" | "tool">,
  {
    kind,
    input,
    reason,
    mends,
    note,
    repeats,
    holds,
    asks,
    paused,
    wishes,
  }: Pick<Request, "kind" | "input" | "reason"> & RequestDetails,
): EntryOf<"request"> {
  // The id covers the arguments, so that an answer cannot land on another call after a reset.
  const about = [
    workflowInfo().firstExecutionRunId,
    call.id,
    kind,
    tool.name,
    input,
    ...(repeats ?? []),
    ...(asks ? [asks] : []),
  ];
  // An unknown outcome keeps one id, also once its turn no longer holds it.
  const id = requestIdOf(holds && kind === "unknown" ? holds.holder : hashOf(...about));
  const expiresAt = new Date(Date.now() + tool.requestMs).toISOString();
  const request: Request = { id, kind, callId: call.id, tool: tool.name, input, reason, expiresAt };
  if (kind === "unknown") Object.assign(request, holds?.lookUp);
  if (kind === "browser" && tool.effect === "once") request.once = true;
  return recordRequest(conversation, turn, {
    request,
    mends,
    repeats,
    holds,
    ...(note && { note }),
    ...(asks && { asks, paused }),
    ...(wishes && { wishes }),
  });
}

/** A sub-agent's request opens here too, and so on up to the top. */
export function acceptSurfaced(conversation: Conversation, { request, from }: Partial<Signals["surface"]>): void {
  const { turn } = conversation.state;
  const child = childAt(conversation, from);
  if (
    !turn ||
    child?.kind !== "agent" ||
    child.report ||
    !request?.agent ||
    Number.isNaN(Date.parse(request.expiresAt))
  )
    return;
  if (stepEntries(conversation, "request").some((known) => known.request.id === request.id)) return;
  recordRequest(conversation, turn, { request: { ...request, callId: child.callId } });
}

export function acceptRelayed(conversation: Conversation, { decision, going, nonce }: Partial<Signals["relay"]>): void {
  const isOpen = openRequests(conversation).some(({ id }) => id === decision?.requestId);
  if (!decision || !isOpen) return;
  recordDecision(conversation, decision, { going, nonce: nonce && patched(NONCE_PATCH) ? nonce : undefined });
}

/** Whether Outlast made the decision itself. One that a person sent has a nonce, whatever that person is called. */
export function isOurDecision(conversation: ConversationView, { requestId, by }: Decision): boolean {
  const entry = stepEntries(conversation, "decision").find(({ decision }) => decision.requestId === requestId);
  return by === BY_OUTLAST && !(entry?.nonce && patched(NONCE_PATCH));
}

/** After a reset another call may have the same id, so a late outcome that names its request goes by that. */
export function lateOutcomeOf(
  conversation: ConversationView,
  { id, callId }: Pick<Request, "callId"> & { id?: string },
): EntryOf<"late_outcome"> | undefined {
  return stepEntries(conversation, "late_outcome").find((late) =>
    late.requestId ? late.requestId === id : late.callId === callId,
  );
}

/** Waits, holding no worker, until someone answers, the request expires or its turn is cancelled. */
export async function awaitDecision(conversation: Conversation, turn: Turn, request: Request): Promise<Decision> {
  const { state } = conversation;
  const late = (): EntryOf<"late_outcome"> | undefined => lateOutcomeOf(conversation, request);
  const isOver = (): boolean => Boolean(decisionOn(conversation, request.id) || late() || state.closing === "ended");
  const stopWatching = watchParents(conversation);
  try {
    if (!isOver())
      await condition(isOver, Math.max(1, expiryOf(conversation, request) - Date.now()), {
        summary: requestSummary(request),
      });
  } catch (error) {
    if (!isCancellation(error)) throw error;
  }
  stopWatching();
  const answered = decisionOn(conversation, request.id);
  if (answered) return answered;

  const outcome = late();
  if (!outcome) return closeUnanswered(conversation, request, turn.cancelled === true);
  return recordDecision(conversation, {
    requestId: request.id,
    by: BY_OUTLAST,
    verdict: "settled",
    happened: true,
    // The late outcome's own entry has a result that may be large.
    result: outcome.requestId ? undefined : outcome.result,
  });
}

export function expiryOf({ state }: ConversationView, { expiresAt }: Request): number {
  return Date.parse(expiresAt) + (state.parent ? TOP_SILENT_MS : 0);
}

export function closeUnanswered(conversation: Conversation, { id }: Request, isCancelled: boolean): Decision {
  const ours = { requestId: id, by: BY_OUTLAST };
  if (isCancelled) return recordDecision(conversation, { ...ours, verdict: "cancelled" });
  if (conversation.state.closing !== "ended") return recordDecision(conversation, { ...ours, verdict: "expired" });
  return recordDecision(conversation, { ...ours, verdict: "denied", reason: "The conversation was ended." });
}

/** Also closes the request in the conversations above and below that have it, bar the one that the decision came from. */
export function recordDecision(
  conversation: Conversation,
  decision: Decision,
  { nonce, going }: { nonce?: string; going?: Signals["relay"]["going"] } = {},
): Decision {
  const request = openRequests(conversation).find(({ id }) => id === decision.requestId);
  const child = request?.agent ? childOf(conversation, request.callId) : undefined;
  conversation.journal.append(conversation.state.turn?.id ?? "", { type: "decision", decision, nonce });
  publishMemo(conversation);
  if (going !== "down") tellParent(conversation, "relay", { decision, going: "up" });
  if (going !== "up" && child)
    post(conversation, () => signalTo(child.workflowId, "relay", { decision, going: "down", nonce }));
  return decision;
}

export function recordRequest(
  conversation: Conversation,
  turn: Turn,
  { request, ...details }: { request: Request } & RequestDetails,
): EntryOf<"request"> {
  const { agent } = conversation.state;
  const entry = conversation.journal.append(turn.id, { type: "request", request, ...details });
  publishMemo(conversation);
  tellParent(conversation, "surface", { request: { agent, ...request }, from: workflowInfo().workflowId });
  if (specOf(conversation).notifies) void notify(conversation, entry);
  return entry;
}
