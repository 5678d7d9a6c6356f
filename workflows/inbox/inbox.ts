import { upsertMemo, workflowInfo } from "@temporalio/workflow";
import { isActor, isOwner, SEALED_LENGTH } from "../../core/base/actor.ts";
import type { RefusalCode } from "../../core/base/errors.ts";
import { jsonBytes } from "../../core/base/json.ts";
import { COUNTS, SIZES } from "../../core/base/sizes.ts";
import { isStoredAttachment } from "../../core/define/attachment.ts";
import { NO_USAGE } from "../../core/journal/usage.ts";
import { contentHashOf, type Message, type Signals, TITLE_MEMO_KEY } from "../../core/wire/conversation.ts";
import { CANCELLED, historyIsFull, refusal, refusalText } from "../errors.ts";
import { isConflict, recordEnd, recordMessage, spanOf } from "../record.ts";
import { answerQuestion, questionFor } from "../requests/questions.ts";
import { isImporting } from "../rewind/import.ts";
import { mayBeReplaced } from "../rewind/line.ts";
import type { Conversation, ConversationView, Queued, State, StateView, Turn } from "../state.ts";
import { acceptActor } from "./actor.ts";
import { stopTurn } from "./stop-turn.ts";
import { forgetRefusal, isWrongActor, rememberCancel, rememberRefusal, takeEarlyCancel } from "./unaccepted.ts";

/** Caches sizes: a backlog of signals is checked in one workflow task, too short to measure the inbox for each. */
// biome-ignore lint/plugin: It is a cache, and only the run that has a message can look it up.
const sizes = new WeakMap<Message, number>();

export function checkMessage(conversation: ConversationView, message: Message): void {
  const code = refusalOf(conversation, message);
  if (code) throw refusal(code, refusalText(code));
}

/** A signal has no reply, so its refusal is kept for the sender to ask about. */
export function receiveMessage(conversation: Conversation, message: Partial<Message>): void {
  const code = refusalOf(conversation, message);
  if (code) rememberRefusal(conversation.state, message, code);
  else acceptMessage(conversation, message as Message);
}

export function acceptMessage(conversation: Conversation, message: Message): void {
  const { state } = conversation;
  if (isKnown(conversation, message.id)) return;
  const queued = { ...message, token: undefined, title: undefined, answers: undefined, sentAt: Date.now() };
  if (!state.actor && state.earlyCancels) addTitle(message);
  acceptActor(state, message);
  if (state.single) state.closing = "done";
  forgetRefusal(state, message);
  conversation.unrecorded.set(message.id, queued);
  if (takeEarlyCancel(state, message)) withdraw(conversation, queued);
  else if (message.replaces !== undefined) replace(conversation, queued);
  else if (message.whenBusy === "interrupt") interrupt(conversation, queued);
  else if (questionFor(conversation, message)) answerQuestion(conversation, queued);
  else state.inbox.push(queued);
}

export function takeNextMessage(state: State): Queued | undefined {
  return state.inbox.shift();
}

/** Moves the messages that asked to steer from the inbox into the running turn. */
export function takeSteering(conversation: Conversation, turn: Turn): void {
  const { state } = conversation;
  const steers = ({ whenBusy }: Queued): boolean => whenBusy === "steer";
  for (const message of state.inbox.filter(steers)) {
    recordMessage(conversation, message, turn);
    if (message.priority !== "batch") turn.priority = message.priority;
  }
  state.inbox = state.inbox.filter((message) => !steers(message));
}

/** A cancel names its message, so one that arrives late cannot hit a later turn. */
export function cancelMessage(conversation: Conversation, cancel: Partial<Signals["cancel"]>): void {
  const { state } = conversation;
  const { messageId, actorId, tenant, own, remember } = cancel;
  if (typeof messageId !== "string" || isWrongActor(state, { messageId, actorId, tenant, own })) return;
  if (isConflict(conversation, { messageId, content: cancel.content })) return;
  const queued = state.inbox.find(({ id }) => id === messageId);
  const span = spanOf(state, messageId);
  if (queued) withdraw(conversation, queued);
  else if (state.turn?.id === messageId || (span && span.to === undefined)) stopTurn(conversation);
  else if (!span && remember) rememberCancel(state, { messageId, actorId, tenant });
}

export function endConversation({ state }: Conversation): void {
  if (state.closing !== "cancelled") state.closing = "ended";
}

export function endIdleConversation(state: State): void {
  state.closing = "idle";
}

export function cancelEverything(conversation: Conversation): void {
  conversation.state.closing = "cancelled";
  for (const message of conversation.state.inbox) withdraw(conversation, message);
  stopTurn(conversation);
}

function refusalOf(conversation: ConversationView, message: Partial<Message> | undefined): RefusalCode | undefined {
  const { state } = conversation;
  if (!isWellFormed(message)) return "invalid_input";
  if (state.actor && !isOwner(state.actor, message.actor)) return "wrong_actor";
  if (isKnown(conversation, message.id))
    return isConflict(conversation, { messageId: message.id, content: contentHashOf(message) })
      ? "conflict"
      : undefined;
  if (state.closing) return "ended";
  if (isImporting(conversation)) return "importing";
  if (message.replaces !== undefined && !mayBeReplaced(conversation, message.replaces)) return "not_found";
  const hasPlace = questionFor(conversation, message) !== undefined || fitsInInbox(state, message);
  return hasPlace && !historyIsFull() ? undefined : "inbox_full";
}

function fitsInInbox({ inbox }: StateView, message: Message): boolean {
  if (inbox.length >= COUNTS.inbox) return false;
  // As a JSON array: an opening bracket, and a comma or the closing one after each.
  return [...inbox, message].reduce((sum, each) => sum + bytesOf(each) + 1, 1) <= SIZES.message + 1024;
}

function bytesOf(message: Message): number {
  const bytes = sizes.get(message) ?? jsonBytes(message);
  sizes.set(message, bytes);
  return bytes;
}

/** The title is normally set at the start. If an early cancel started the conversation, its first message sets it. */
function addTitle({ title }: Message): void {
  if (typeof title === "string" && !workflowInfo().memo?.[TITLE_MEMO_KEY]) upsertMemo({ [TITLE_MEMO_KEY]: title });
}

function interrupt(conversation: Conversation, message: Queued): void {
  const { inbox } = conversation.state;
  inbox.splice(inbox.findLastIndex(({ whenBusy }) => whenBusy === "interrupt") + 1, 0, message);
  stopTurn(conversation);
}

/** Withdraws the replaced messages that still queue. If an earlier one is replaced, so is the turn that is running. */
function replace(conversation: Conversation, edit: Queued): void {
  const { inbox } = conversation.state;
  const index = inbox.findIndex(({ id }) => id === edit.replaces);
  for (const message of inbox.slice(Math.max(0, index))) withdraw(conversation, message);
  if (index >= 0) edit.replaces = inbox[index]?.replaces;
  edit.whenBusy = edit.replaces === undefined ? "queue" : "interrupt";
  if (edit.replaces === undefined) conversation.state.inbox.push(edit);
  else interrupt(conversation, edit);
}

function withdraw(conversation: Conversation, message: Queued): void {
  const { state } = conversation;
  state.inbox = state.inbox.filter((other) => other !== message);
  const { seq: from } = recordMessage(conversation, message, undefined);
  recordEnd(conversation, { id: message.id, from }, { steps: 0, usage: NO_USAGE, error: CANCELLED, withdrawn: true });
}

function isKnown({ state }: ConversationView, id: string): boolean {
  return state.turn?.id === id || state.inbox.some((queued) => queued.id === id) || spanOf(state, id) !== undefined;
}

/** Our client checks far more, with better messages. This keeps any other client from wedging the run. */
function isWellFormed(message: Partial<Message> | undefined): message is Message {
  const { id, text, actor, token = "", attachments = [] } = message ?? {};
  return (
    typeof id === "string" &&
    id.length > 0 &&
    id.length <= COUNTS.idLength &&
    typeof text === "string" &&
    ["string", "undefined"].includes(typeof message?.replaces) &&
    isActor(actor) &&
    jsonBytes(actor) <= SIZES.actor &&
    typeof token === "string" &&
    jsonBytes(token) <= SEALED_LENGTH &&
    Array.isArray(attachments) &&
    attachments.every(isStoredAttachment) &&
    (text.trim() !== "" || attachments.length > 0) &&
    jsonBytes(message) <= SIZES.message
  );
}
