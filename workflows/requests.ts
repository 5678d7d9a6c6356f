import { CancellationScope, condition, isCancellation, log, workflowInfo } from "@temporalio/workflow";
import { hashOf } from "../core/hash.ts";
import { type EntryOf, entriesOf } from "../core/journal.ts";
import { jsonBytes } from "../core/json.ts";
import type { Decision, Request } from "../core/request.ts";
import { SIZES } from "../core/sizes.ts";
import type { Signals } from "../core/wire.ts";
import { isHandedBack } from "../core/work.ts";
import { runActivity, untilTaken } from "./activities.ts";
import type { KnownCall } from "./call.ts";
import { childAt, childOf } from "./children.ts";
import { post, signalTo, tellParent } from "./outbox.ts";
import { publishMemo } from "./record.ts";
import { actorOf, type Conversation, specOf, type Turn } from "./state.ts";
import { decisionOn, openRequests, stepEntries } from "./step.ts";
import { activityFailure } from "./stop.ts";
import { requestSummary, summaryOf } from "./summaries.ts";

/** Who decides when nobody else does. */
export const OURSELVES = "Outlast";
/** The top decides when a sub-agent's request expires. The sub-agent does so only if it has not heard by then. */
const TOP_SILENT_MS = 5 * 60_000;

export function openRequest(
  conversation: Conversation,
  { turn, call, tool }: KnownCall,
  { kind, input, reason, mends }: Pick<Request, "kind" | "input" | "reason"> & { mends?: string[] },
): EntryOf<"request"> {
  // The id covers the arguments, so that an answer cannot land on another call after a reset.
  const id = `req_${hashOf(workflowInfo().firstExecutionRunId, call.id, kind, tool.name, input).slice(0, 16)}`;
  const expiresAt = new Date(Date.now() + tool.requestMs).toISOString();
  const request: Request = { id, kind, callId: call.id, tool: tool.name, input, reason, expiresAt };
  return recordRequest(conversation, turn, { request, mends });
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

export function acceptRelayed(conversation: Conversation, { decision, going }: Partial<Signals["relay"]>): void {
  const isOpen = openRequests(conversation).some(({ id }) => id === decision?.requestId);
  if (decision && isOpen) recordDecision(conversation, decision, { going });
}

export function requestFor(
  conversation: Conversation,
  callId: string,
  kind: Request["kind"],
): EntryOf<"request"> | undefined {
  return stepEntries(conversation, "request").find(
    ({ request }) => request.callId === callId && request.kind === kind && !request.agent,
  );
}

export function lateOutcomeOf(conversation: Conversation, callId: string): EntryOf<"late_outcome"> | undefined {
  return stepEntries(conversation, "late_outcome").find((late) => late.callId === callId);
}

/** Waits, holding no worker, until someone answers, the request expires or its turn is cancelled. */
export async function awaitDecision(conversation: Conversation, turn: Turn, request: Request): Promise<Decision> {
  const { state } = conversation;
  const late = (): EntryOf<"late_outcome"> | undefined => lateOutcomeOf(conversation, request.callId);
  const isOver = (): boolean => Boolean(decisionOn(conversation, request.id) || late() || state.closing === "ended");
  try {
    if (!isOver())
      await condition(isOver, Math.max(1, expiryOf(conversation, request) - Date.now()), {
        summary: requestSummary(request),
      });
  } catch (error) {
    if (!isCancellation(error)) throw error;
  }
  const answered = decisionOn(conversation, request.id);
  if (answered) return answered;

  const result = late()?.result;
  if (result === undefined) return closeUnanswered(conversation, request, turn.cancelled === true);
  return recordDecision(conversation, {
    requestId: request.id,
    by: OURSELVES,
    verdict: "settled",
    happened: true,
    result,
  });
}

export function expiryOf({ state }: Conversation, { expiresAt }: Request): number {
  return Date.parse(expiresAt) + (state.parent ? TOP_SILENT_MS : 0);
}

export function closeUnanswered(conversation: Conversation, { id }: Request, isCancelled: boolean): Decision {
  const ours = { requestId: id, by: OURSELVES };
  if (isCancelled) return recordDecision(conversation, { ...ours, verdict: "cancelled" });
  if (conversation.state.closing !== "ended") return recordDecision(conversation, { ...ours, verdict: "expired" });
  return recordDecision(conversation, { ...ours, verdict: "denied", reason: "The conversation was ended." });
}

export function acceptLateOutcome({ journal }: Conversation, late: Partial<Signals["late"]>): void {
  const { turn, callId, tool, result = null } = late;
  if (!turn || !callId || !tool || jsonBytes(late) > SIZES.decision) return;
  if (entriesOf(journal.context, "late_outcome").some((entry) => entry.callId === callId)) return;
  journal.append(turn, { type: "late_outcome", callId, tool, result });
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
    post(conversation, () => signalTo(child.workflowId, "relay", { decision, going: "down" }));
  return decision;
}

function recordRequest(
  conversation: Conversation,
  turn: Turn,
  { request, mends }: { request: Request; mends?: string[] },
): EntryOf<"request"> {
  const { agent } = conversation.state;
  const entry = conversation.journal.append(turn.id, { type: "request", request, mends });
  publishMemo(conversation);
  tellParent(conversation, "surface", { request: { agent, ...request }, from: workflowInfo().workflowId });
  if (specOf(conversation).notifies) void notify(conversation, request);
  return entry;
}

/** It runs beside the call and outlives a cancel, so a slow hook delays no decision and a quick one loses no notice. */
async function notify(conversation: Conversation, request: Request): Promise<void> {
  const task = { agent: conversation.state.agent, actor: actorOf(conversation), request };
  const options = {
    summary: summaryOf(request.tool),
    startToCloseTimeout: "90s",
    retry: { maximumAttempts: 8 },
  } as const;
  conversation.notifying += 1;
  try {
    const result = await CancellationScope.nonCancellable(() =>
      untilTaken(specOf(conversation).deployGraceMs, (offer) =>
        runActivity("outlast.notify", task, { ...options, ...offer }),
      ),
    );
    if (isHandedBack(result)) log.warn(`onRequest did not run for ${request.id}: ${result.handedBack}`);
  } catch (error) {
    log.warn(`onRequest failed for ${request.id}, which stays open.`, { errorType: activityFailure(error).type });
  } finally {
    conversation.notifying -= 1;
  }
}
