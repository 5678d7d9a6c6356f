import { upsertMemo } from "@temporalio/workflow";
import { DEFAULTS } from "../core/base/defaults.ts";
import { hashText } from "../core/base/hash.ts";
import { jsonBytes } from "../core/base/json.ts";
import { COUNTS, SIZES } from "../core/base/sizes.ts";
import { type Entry, type EntryBody, type KeySource, openingMessage } from "../core/journal/entries.ts";
import { contentHashOf, MEMO_KEY, type Memo, type MessageRef } from "../core/wire/conversation.ts";
import { renewActor } from "./inbox/actor.ts";
import type { Journal } from "./journal.ts";
import {
  type Conversation,
  type ConversationView,
  type Queued,
  type State,
  type StateView,
  scheduledRunOf,
  specOf,
  type Turn,
} from "./state.ts";
import { openRequests } from "./step/open-step.ts";

/** Writes a message into the journal: as its turn's request, as steering for it, or with no turn as withdrawn. */
export function recordMessage(conversation: Conversation, message: Queued, turn: Turn | undefined): Entry {
  const { state, journal, unrecorded } = conversation;
  const { id, text, ours, attachments, sentAt } = message;
  // The model must not read an edit beside the message that it failed to replace.
  const isTaken = turn && (message.replaces === undefined || turn.replaces !== undefined);
  const role = isTaken ? (turn.id === id ? "request" : "steer") : "withdrawn";
  const replaces = role === "request" ? turn?.replaces : undefined;
  const timeZone = journal.spec?.timeZone ?? DEFAULTS.timeZone;
  const entry = journal.append(turn?.id ?? id, {
    type: "message",
    role,
    id,
    text,
    ours,
    attachments,
    sentAt,
    timeZone,
    schedule: scheduledRunOf(state),
    replaces,
    keys: turn && keySourceOf(state, turn),
    answers: message.answers,
  });
  unrecorded.delete(id);
  if (turn) {
    turn.from ??= entry.seq;
    state.toldTimeAt = sentAt;
    renewActor(state, message.actor);
  }
  const joined = role === "steer" ? turn?.id : undefined;
  const from = turn?.from ?? entry.seq;
  state.recent.push({ key: keyOf(id), content: contentHashOf(message), from, joined, place: turn?.replaces?.from });
  // The running turn's messages are never forgotten before it ends.
  const forgettable = state.recent.findIndex(({ to }) => to !== undefined);
  if (state.recent.length > COUNTS.recentMessages && forgettable >= 0) state.recent.splice(forgettable, 1);
  return entry;
}

/** Undefined unless the turn is an edit or a fork's first, and so goes on with the idempotency keys of another. */
function keySourceOf({ forked, replacing }: State, { id, serves = id }: Turn): KeySource | undefined {
  return [forked, replacing].find((each) => each?.message === serves && each.keys)?.keys;
}

export function recordEnd(
  conversation: Conversation,
  turn: Pick<Turn, "id" | "from">,
  end: Omit<Extract<EntryBody, { type: "turn_end" }>, "type">,
): void {
  const { state, journal } = conversation;
  const { seq } = journal.append(turn.id, { type: "turn_end", ...end });
  for (const span of state.recent) if (span.from === turn.from) span.to = seq;
  state.turns += 1;
  state.lastMessageId = turn.id;
  publishMemo(conversation);
}

/** Takes back a failed turn's end. */
export function recordRetry({ state, journal }: Conversation, turn: Turn): void {
  state.turns -= 1;
  const { seq } = journal.append(turn.id, { type: "turn_retry" });
  for (const span of state.recent) if (span.from === turn.from) Object.assign(span, { to: undefined, retried: seq });
}

export function recordWarnings(journal: Journal, turn: Turn, warnings: readonly string[]): void {
  for (const message of warnings) journal.append(turn.id, { type: "warning", message });
}

export function publishMemo(conversation: ConversationView): void {
  const { turns, parent } = conversation.state;
  // A sub-agent's requests are counted at the top, where they are answered.
  const open = parent ? [] : openRequests(conversation);
  const memo: Memo = { turns, requests: open.length, at: Date.now() };
  if (open.length > 0 && jsonBytes(open) <= SIZES.listedRequests) memo.waiting = open;
  upsertMemo({ [MEMO_KEY]: memo });
}

export function spanOf(state: StateView, messageId: string): State["recent"][number] | undefined {
  const key = keyOf(messageId);
  return state.recent.findLast((span) => span.key === key);
}

/** Unset if the message is not known. 0.1.0 kept no hash, so one of its messages is known only from the context. */
export function contentHashFor(
  { state, journal, unrecorded }: ConversationView,
  messageId: string,
): string | undefined {
  const span = spanOf(state, messageId);
  if (span?.content) return span.content;
  const message = span ? openingMessage(journal.context, messageId) : unrecorded.get(messageId);
  return message && contentHashOf(message);
}

/** Whether the conversation has a message with that id that says something else. */
export function isConflict(conversation: ConversationView, { messageId, content }: MessageRef): boolean {
  return content !== undefined && content !== (contentHashFor(conversation, messageId) ?? content);
}

export function keyOf(id: string): string {
  return hashText(id).slice(0, 20);
}

const LONG_WAIT_MS = 10 * 60_000;

/** The time goes into the journal, not the system prompt, so that what was sent before stays the same and caches. */
export function tellTime(conversation: Conversation, turn: Turn): void {
  const { state, journal } = conversation;
  if (Date.now() - state.toldTimeAt < LONG_WAIT_MS) return;
  state.toldTimeAt = journal.append(turn.id, { type: "time", timeZone: specOf(conversation).timeZone }).at;
}
