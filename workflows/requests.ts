import { CancellationScope, condition, isCancellation, log, workflowInfo } from "@temporalio/workflow";
import { hashOf } from "../core/hash.ts";
import { type EntryOf, entriesOf } from "../core/journal.ts";
import { isJsonObject, jsonBytes } from "../core/json.ts";
import type { Decision, Request } from "../core/request.ts";
import { SIZES } from "../core/sizes.ts";
import { formatBytes } from "../core/text.ts";
import type { Signals, Updates } from "../core/wire.ts";
import { isHandedBack } from "../core/work.ts";
import { runActivity, untilTaken } from "./activities.ts";
import type { KnownCall } from "./call.ts";
import { publishMemo } from "./record.ts";
import { refusal } from "./refusal.ts";
import { actorOf, type Conversation, specOf, type Turn } from "./state.ts";
import { decisionOn, openRequests, stepEntries } from "./step.ts";
import { activityFailure } from "./stop.ts";

/** Who decides when nobody else does. */
const OURSELVES = "Outlast";

export function openRequest(
  conversation: Conversation,
  { turn, call, tool }: KnownCall,
  { kind, input, reason, mends }: Pick<Request, "kind" | "input" | "reason"> & { mends?: string[] },
): EntryOf<"request"> {
  // The id covers the arguments, so that an answer cannot land on another call after a reset.
  const id = `req_${hashOf(workflowInfo().firstExecutionRunId, call.id, kind, tool.name, input).slice(0, 16)}`;
  const expiresAt = new Date(Date.now() + tool.requestMs).toISOString();
  const request: Request = { id, kind, callId: call.id, tool: tool.name, input, reason, expiresAt };
  const entry = conversation.journal.append(turn.id, { type: "request", request, mends });
  publishMemo(conversation);
  if (specOf(conversation).notifies) void notify(conversation, request);
  return entry;
}

export function requestFor(
  conversation: Conversation,
  callId: string,
  kind: Request["kind"],
): EntryOf<"request"> | undefined {
  return stepEntries(conversation, "request").find(({ request }) => request.callId === callId && request.kind === kind);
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
    if (!isOver()) await condition(isOver, Math.max(1, Date.parse(request.expiresAt) - Date.now()));
  } catch (error) {
    if (!isCancellation(error)) throw error;
  }
  const answered = decisionOn(conversation, request.id);
  if (answered) return answered;

  const ours = { requestId: request.id, by: OURSELVES };
  const result = late()?.result;
  if (result !== undefined) return record(conversation, { ...ours, verdict: "settled", happened: true, result });
  if (turn.cancelled) return record(conversation, { ...ours, verdict: "cancelled" });
  if (state.closing !== "ended") return record(conversation, { ...ours, verdict: "expired" });
  return record(conversation, { ...ours, verdict: "denied", reason: "The conversation was ended." });
}

export function checkDecision(conversation: Conversation, decision: Updates["decide"]): void {
  if (typeof decision?.by !== "string" || jsonBytes(decision) > SIZES.decision) {
    throw refusal(
      "invalid_input",
      `A decision is { requestId, verdict, by }, in at most ${formatBytes(SIZES.decision)}.`,
    );
  }
  const { requestId, verdict, nonce } = decision;
  const earlier = earlierDecision(conversation, requestId);
  if (earlier && nonce !== undefined && earlier.nonce === nonce) return;
  if (earlier) {
    throw refusal(
      "already_answered",
      `${requestId} was already ${earlier.decision.verdict}, by ${earlier.decision.by}.`,
    );
  }
  const request = openRequests(conversation).find(({ id }) => id === requestId);
  if (!request) throw refusal("not_found", `${workflowInfo().workflowId} has no open request ${requestId}.`);
  if (Date.now() > Date.parse(request.expiresAt)) throw refusal("already_answered", `${requestId} has expired.`);
  if (request.kind === "approval" && verdict !== "approved" && verdict !== "denied") {
    throw refusal("invalid_input", `${requestId} asks for an approval. Answer it with approve or deny.`);
  }
  if (decision.input !== undefined && !isJsonObject(decision.input)) {
    throw refusal("invalid_input", `An approval's input is an object with all the arguments of ${request.tool}.`);
  }
  if (request.kind === "unknown" && (verdict !== "settled" || typeof decision.happened !== "boolean")) {
    throw refusal("invalid_input", `${requestId} holds an unknown outcome. Answer it with settle.`);
  }
}

export function acceptDecision(conversation: Conversation, { nonce, ...decision }: Updates["decide"]): void {
  if (!earlierDecision(conversation, decision.requestId)) record(conversation, decision, nonce);
}

export function acceptLateOutcome({ journal }: Conversation, late: Partial<Signals["late"]>): void {
  const { turn, callId, tool, result = null } = late;
  if (!turn || !callId || !tool || jsonBytes(late) > SIZES.decision) return;
  if (entriesOf(journal.context, "late_outcome").some((entry) => entry.callId === callId)) return;
  journal.append(turn, { type: "late_outcome", callId, tool, result });
}

function earlierDecision({ journal }: Conversation, requestId: string): EntryOf<"decision"> | undefined {
  return entriesOf(journal.context, "decision").find(({ decision }) => decision.requestId === requestId);
}

function record(conversation: Conversation, decision: Decision, nonce?: string): Decision {
  conversation.journal.append(conversation.state.turn?.id ?? "", { type: "decision", decision, nonce });
  publishMemo(conversation);
  return decision;
}

/** It runs beside the call and outlives a cancel, so a slow hook delays no decision and a quick one loses no notice. */
async function notify(conversation: Conversation, request: Request): Promise<void> {
  const task = { agent: conversation.state.agent, actor: actorOf(conversation), request };
  const options = { summary: request.tool, startToCloseTimeout: "90s", retry: { maximumAttempts: 8 } } as const;
  conversation.notifying += 1;
  try {
    const result = await CancellationScope.nonCancellable(() =>
      untilTaken(specOf(conversation).deployGraceMs, (offer) =>
        runActivity("outlast.notify", task, { ...options, ...offer }),
      ),
    );
    if (isHandedBack(result)) log.warn(`onRequest did not run for ${request.id}: ${result.handedBack}`);
  } catch (error) {
    log.warn(`onRequest failed for ${request.id}, which stays open: ${activityFailure(error).message}`);
  } finally {
    conversation.notifying -= 1;
  }
}
