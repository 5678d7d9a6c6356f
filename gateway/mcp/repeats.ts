// A call with no id that times out is made again with no id. It must join its first turn, or effects would run twice.
import { randomUUID } from "node:crypto";
import { setTimeout as delay } from "node:timers/promises";
import { ConversationError, UnavailableError } from "../../client/index.ts";
import { hashOf } from "../../core/base/hash.ts";
import { ownConversation } from "../route.ts";
import { SEPARATOR } from "../tasks/task.ts";
import { type AgentContext, type TaskMessage, taskAt } from "../tasks/tasks.ts";
import { REPEAT_MS } from "./calls.ts";

/** The id that the gateway gives a message: a hash of its text, by which a repeat finds it, and a random part. */
const MADE_ID = /^(ask-[\da-f]{32}-)[\da-f-]{36}$/;
/** How many of the caller's newest conversations that began with the same text are looked at. */
const LISTED = 20;
const RETRY_MS = 1000;

type Unnamed = Pick<TaskMessage, "text" | "conversation">;
type Sent = { conversation: string; messageId: string };

export function newIdFor({ text }: Unnamed): string {
  return prefixOf(text) + randomUUID();
}

export function isMadeId(messageId: string): boolean {
  return MADE_ID.test(messageId);
}

/** The id of the caller's equal message, if this gateway saw its call end with no result, or its turn is not over. */
export async function earlierIdOf(
  context: AgentContext,
  message: Unnamed,
  signal: AbortSignal,
): Promise<string | undefined> {
  for (;;) {
    try {
      return await findEarlier(context, message, signal);
    } catch (error) {
      if (error instanceof ConversationError && error.code === "not_found") return undefined;
      if (!(error instanceof UnavailableError)) throw error;
      await delay(RETRY_MS, undefined, { signal, ref: false });
    }
  }
}

export function noteUnanswered(context: AgentContext, sent: Sent): void {
  if (isMadeId(sent.messageId)) context.mcpCalls.unanswered.set(keyOf(context, placeOf(sent)), sent.messageId);
}

/** After any result in a conversation, the same words are a new message. */
export function noteAnswered(context: AgentContext, sent: Sent): void {
  context.mcpCalls.unanswered.delete(keyOf(context, placeOf(sent)));
}

async function findEarlier(
  context: AgentContext,
  { text, conversation }: Unnamed,
  signal: AbortSignal,
): Promise<string | undefined> {
  const prefix = prefixOf(text);
  const unanswered = context.mcpCalls.unanswered.get(keyOf(context, conversation ?? prefix));
  if (unanswered && conversation === undefined) return unanswered;
  const ids = await (conversation === undefined ? firstIds(context, prefix) : newestIds(context, conversation));
  for (const id of ids) {
    if (!id.startsWith(prefix) || context.mcpCalls.isAwaited(id)) continue;
    if (id === unanswered) return id;
    const task = await taskAt(context, (conversation ?? id) + SEPARATOR + id);
    await task.read(signal);
    const { end, requests } = task.state;
    // A question has most likely reached its caller, so the same words are an answer or a new beginning.
    if (!end && !requests.some(({ kind }) => kind === "question")) return id;
  }
  return undefined;
}

/** A conversation that such a message began has that message's id. */
async function firstIds({ options, agent, caller }: AgentContext, prefix: string): Promise<string[]> {
  const found = await options.client.list({ agent, idPrefix: caller.prefix + prefix, open: true, limit: LISTED });
  const isRecent = (at: string): boolean => Date.now() - Date.parse(at) < REPEAT_MS;
  const busy = found.filter(({ status, activeAt }) => ["running", "waiting"].includes(status) && isRecent(activeAt));
  return busy.map(({ id }) => id.slice(caller.prefix.length));
}

/** The messages that queue, and the last that a turn has taken. The queue is read first, since messages leave it. */
async function newestIds(context: AgentContext, id: string): Promise<string[]> {
  const chat = await ownConversation(context, { agent: context.agent, id });
  const queued = await chat.queued();
  const events = await chat.transcript({ last: 1 });
  const taken = events.flatMap((event) =>
    event.type === "turn_started" || event.type === "turn_steered" ? event.messageId : [],
  );
  return [...queued.map(({ messageId }) => messageId), ...taken.slice(-1)];
}

function prefixOf(text: string): string {
  return `ask-${hashOf(text)}-`;
}

/** What a repeat has to find the message by: its conversation or, if it began that, its text. */
function placeOf({ conversation, messageId }: Sent): string {
  return (conversation === messageId && MADE_ID.exec(messageId)?.[1]) || conversation;
}

function keyOf({ caller, agent }: AgentContext, place: string): string {
  return hashOf(caller.prefix, agent, place);
}
