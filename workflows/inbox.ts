import { workflowInfo } from "@temporalio/workflow";
import { isStoredAttachment } from "../core/attachment.ts";
import { jsonBytes } from "../core/json.ts";
import { COUNTS, SIZES } from "../core/sizes.ts";
import { formatBytes } from "../core/text.ts";
import { SEALED_LENGTH } from "../core/token.ts";
import { NO_USAGE } from "../core/usage.ts";
import type { Message, Signals } from "../core/wire.ts";
import { CANCELLED, recordEnd, recordMessage, spanOf } from "./record.ts";
import { historyIsFull, refusal } from "./refusal.ts";
import type { Conversation, Queued, Turn } from "./state.ts";

export function checkMessage(conversation: Conversation, message: Message): void {
  const { state } = conversation;
  const name = workflowInfo().workflowId;
  if (!isWellFormed(message)) {
    throw refusal(
      "invalid_input",
      `A message is { id, text, actor: { id } }, in at most ${formatBytes(SIZES.message)}.`,
    );
  }
  if (state.actor && state.actor.id !== message.actor.id) {
    throw refusal("wrong_actor", `${name} belongs to another actor. Send as that actor, or use a new conversation id.`);
  }
  if (isKnown(conversation, message.id)) return;
  if (state.closing) throw refusal("ended", `${name} has ended and takes no more messages. Use a new conversation id.`);
  if (state.inbox.length >= COUNTS.inbox || jsonBytes([...state.inbox, message]) > SIZES.message + 1024) {
    const limit = `${COUNTS.inbox} messages or ${formatBytes(SIZES.message)}`;
    throw refusal("inbox_full", `The inbox of ${name} is full (${limit}). Send again once a turn has ended.`);
  }
  if (historyIsFull()) throw refusal("inbox_full", `${name} took too many messages in one step. Send again after it.`);
}

export function acceptMessage(conversation: Conversation, message: Message): void {
  const { state } = conversation;
  if (isKnown(conversation, message.id)) return;
  const queued = { ...message, token: undefined, sentAt: Date.now() };
  state.token = message.token ?? state.token;
  state.actor ??= message.actor;
  if (state.single) state.closing = "done";
  if (message.whenBusy !== "interrupt") {
    state.inbox.push(queued);
    return;
  }
  state.inbox.splice(state.inbox.findLastIndex(({ whenBusy }) => whenBusy === "interrupt") + 1, 0, queued);
  stopTurn(conversation);
}

/** Moves the messages that asked to steer from the inbox into the running turn. */
export function takeSteering(conversation: Conversation, turn: Turn): void {
  const { state } = conversation;
  const steers = ({ whenBusy }: Queued): boolean => whenBusy === "steer";
  for (const message of state.inbox.filter(steers)) recordMessage(conversation, message, turn);
  state.inbox = state.inbox.filter((message) => !steers(message));
}

/** A cancel names its message, so one that arrives late cannot hit a later turn. */
export function cancelMessage(conversation: Conversation, { messageId }: Partial<Signals["cancel"]>): void {
  const { state } = conversation;
  if (typeof messageId !== "string") return;
  const queued = state.inbox.find(({ id }) => id === messageId);
  const span = spanOf(state, messageId);
  if (queued) withdraw(conversation, queued);
  else if (state.turn?.id === messageId || (span && span.to === undefined)) stopTurn(conversation);
}

export function endConversation({ state }: Conversation): void {
  if (state.closing !== "cancelled") state.closing = "ended";
}

export function cancelEverything(conversation: Conversation): void {
  conversation.state.closing = "cancelled";
  for (const message of conversation.state.inbox) withdraw(conversation, message);
  stopTurn(conversation);
}

export function stopTurn({ state, scope }: Conversation): void {
  if (!state.turn) return;
  state.turn.cancelled = true;
  scope.cancel();
}

function withdraw(conversation: Conversation, message: Queued): void {
  const { state } = conversation;
  state.inbox = state.inbox.filter((other) => other !== message);
  const { seq: from } = recordMessage(conversation, message, undefined);
  recordEnd(conversation, { id: message.id, from }, { steps: 0, usage: NO_USAGE, error: CANCELLED, withdrawn: true });
}

function isKnown({ state }: Conversation, id: string): boolean {
  return state.turn?.id === id || state.inbox.some((queued) => queued.id === id) || spanOf(state, id) !== undefined;
}

/** Our client checks far more, with better messages. This keeps any other client from wedging the run. */
function isWellFormed(message: Partial<Message> | undefined): boolean {
  const { id, text, actor, token = "", attachments = [] } = message ?? {};
  return (
    typeof id === "string" &&
    id.length > 0 &&
    id.length <= COUNTS.idLength &&
    typeof text === "string" &&
    typeof actor?.id === "string" &&
    jsonBytes(actor) <= SIZES.actor &&
    typeof token === "string" &&
    jsonBytes(token) <= SEALED_LENGTH &&
    Array.isArray(attachments) &&
    attachments.every(isStoredAttachment) &&
    (text.trim() !== "" || attachments.length > 0) &&
    jsonBytes(message) <= SIZES.message
  );
}
