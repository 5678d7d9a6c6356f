import { workflowInfo } from "@temporalio/workflow";
import { isActor, isOwner, SEALED_LENGTH } from "../core/base/actor.ts";
import type { ConversationErrorCode } from "../core/base/errors.ts";
import { jsonBytes } from "../core/base/json.ts";
import { SIZES } from "../core/base/sizes.ts";
import { callsOf, openingMessage } from "../core/journal/entries.ts";
import { isRetryable } from "../core/journal/turn-error.ts";
import { NO_USAGE } from "../core/journal/usage.ts";
import { lateText } from "../core/views/messages.ts";
import type { MessageRef, RetryVerdict, TurnRetry } from "../core/wire/conversation.ts";
import { parseTraceparent } from "../core/wire/telemetry.ts";
import { refusal, refusalText } from "./errors.ts";
import { acceptActor, renewActor } from "./inbox/actor.ts";
import type { Journal } from "./journal.ts";
import { turnStatus } from "./queries.ts";
import { recordRetry } from "./record.ts";
import { reopenScheduledRun } from "./schedule.ts";
import { type Conversation, type ConversationView, type FailedTurn, type Turn, usageOf } from "./state.ts";

const WRITE_AGAIN = "That reply did not reach the user. Write your whole answer again.";
const SEND_AGAIN = "Send a new message instead.";

/** Whether the turn of that message can go on, has no need to, or must not. */
export function retryVerdict(conversation: ConversationView, ref: MessageRef): RetryVerdict {
  const { state, journal } = conversation;
  const name = `The turn of ${JSON.stringify(ref.messageId)}`;
  const refused = (code: ConversationErrorCode, message: string): RetryVerdict => ({ type: "refused", code, message });
  if (ref.actorId !== undefined && state.actor && !isOwner(state.actor, { id: ref.actorId, tenant: ref.tenant })) {
    return refused("wrong_actor", refusalText("wrong_actor"));
  }
  const status = turnStatus(conversation, ref);
  if (status.state === "unknown") {
    return refused("not_found", `${workflowInfo().workflowId} has no recent message ${JSON.stringify(ref.messageId)}.`);
  }
  if (status.state !== "ended") return { type: "running" };

  const end = journal.context.find(({ seq }) => seq === status.to);
  const reason = end?.type === "turn_end" ? end.error?.reason : undefined;
  if (end && !reason) return { type: state.schedule?.undelivered ? "undelivered" : "answered" };
  if (reason && !isRetryable(reason)) return refused("not_retryable", `${name} was ${reason}. ${SEND_AGAIN}`);
  if (state.parent) return refused("not_retryable", "A sub-agent's caller has gone on. Retry the caller's turn.");
  if (state.failed?.endSeq !== status.to || !openingMessage(journal.context, state.failed.turn.id)) {
    return refused("not_retryable", `${name} is no longer the last, so it cannot go on. ${SEND_AGAIN}`);
  }
  if (state.closing && state.closing !== "done") return refused("ended", refusalText("ended"));
  return { type: "failed", endSeq: status.to, single: state.single };
}

export function checkRetry(conversation: ConversationView, retry: TurnRetry): void {
  if (!isWellFormed(retry)) throw refusal("invalid_input", "A retry is { messageId, actorId?, tenant? }.");
  const verdict = retryVerdict(conversation, retry);
  if (verdict.type === "refused") throw refusal(verdict.code, verdict.message);
  // A single run is about to close, and a scheduled one may be delivering its failure.
  if (verdict.type === "failed" && verdict.single) throw refusal("ended", refusalText("ended"));
}

/** Opens the failed turn again, under its own id, so that it serves the same message. A repeated retry does nothing. */
export function acceptRetry(conversation: Conversation, retry: TurnRetry): void {
  const { state, journal } = conversation;
  const verdict = retryVerdict(conversation, retry);
  if (verdict.type !== "failed" || (retry.endSeq ?? verdict.endSeq) !== verdict.endSeq) return;
  const turn = reopened(state.failed as FailedTurn, retry);
  state.turn = turn;
  state.failed = undefined;
  if (retry.actor) renewActor(state, retry.actor);
  acceptActor(state, retry);
  reopenScheduledRun(state);
  recordRetry(conversation, turn);
  noteLostReply(journal, turn);
  // These are notices and not late outcomes, because the audit got each of them while this run was closed.
  for (const late of retry.settled ?? []) journal.append(turn.id, { type: "notice", text: lateText(late) });
}

/** What the turn has spent and done stays, so that a retry evades no limit and repeats no effect. */
function reopened({ turn }: FailedTurn, { trace }: TurnRetry): Turn {
  // A turn's span id follows from its trace id, so a second span in the same trace would have the first one's id.
  const isNewTrace = parseTraceparent(trace)?.traceId !== parseTraceparent(turn.telemetry?.trace)?.traceId;
  return {
    ...turn,
    retry: { at: Date.now(), steps: turn.steps, usage: usageOf(turn) },
    resuming: { trace: isNewTrace ? trace : undefined },
    usage: NO_USAGE,
    // `beforeTurn` starts over, and its idempotent calls must get the keys that they had.
    order: turn.owesBeforeTurn ? turn.orderAtHandoff : turn.order,
    model: 0,
    badReplies: 0,
    repeats: 0,
    unattended: 0,
    openReply: undefined,
    telemetry: undefined,
    stale: undefined,
    cancelled: undefined,
  };
}

/** If the failed turn ended on a reply, asks for all of it again. The model would otherwise write only the rest. */
function noteLostReply(journal: Journal, turn: Turn): void {
  const last = journal.context.findLast(({ type }) => type === "reply" || type === "notice");
  if (last?.type !== "reply" || last.turn !== turn.id || callsOf(last).length > 0) return;
  journal.append(turn.id, { type: "notice", text: last.correction ?? WRITE_AGAIN });
}

function isWellFormed(retry: Partial<TurnRetry> | undefined): boolean {
  const { messageId, actorId, tenant, actor, token = "" } = retry ?? {};
  return (
    typeof messageId === "string" &&
    retry?.settled === undefined &&
    (actor === undefined ||
      (isActor(actor) && actor.id === actorId && actor.tenant === tenant && jsonBytes(actor) <= SIZES.actor)) &&
    typeof token === "string" &&
    jsonBytes(token) <= SEALED_LENGTH
  );
}
