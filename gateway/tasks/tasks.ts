// How A2A and MCP start a task, find one again and wait for it.
import type { Attachment } from "../../client/index.ts";
import { Deadline } from "../../core/base/abort.ts";
import { hashOf } from "../../core/base/hash.ts";
import { waitAtMost } from "../http/conversation.ts";
import { messageId as messageIdSchema } from "../http/schemas.ts";
import { Refusal } from "../refusal.ts";
import { ownConversation, type RouteContext } from "../route.ts";
import { conversationId } from "../schemas.ts";
import { msLeftOf } from "../sse.ts";
import { SEPARATOR, Task } from "./task.ts";

/** A reply that need not wait for the turn waits this long for a worker to say how the turn stands. */
const GLANCE_MS = 3000;
/** Under the 30 s after which many proxies give up. */
const REPLY_MS = 25_000;

export interface AgentContext extends RouteContext {
  agent: string;
}

export interface TaskMessage {
  messageId: string;
  /** Default: a new conversation. */
  conversation?: string | undefined;
  text: string;
  attachments?: Attachment[];
}

export async function startTask(context: AgentContext, message: TaskMessage): Promise<Task> {
  const { agent, caller, limiter, lists } = context;
  // A new conversation is named after its first message, so that a repeat of that message finds it.
  const { messageId, text, attachments, conversation = hashOf("task", messageId) } = message;
  const chat = await ownConversation(context, { agent, id: conversation }, text);
  limiter.messages.take(caller);
  const turn = await chat.send(text, { messageId, attachments });
  lists.conversationsChanged(caller);
  return new Task(context, { chat, conversation, turn });
}

/** The caller's task with that id, not yet read. Another caller's id names nothing among this one's conversations. */
export async function taskAt(context: AgentContext, id: string): Promise<Task> {
  const [conversation = "", ...rest] = id.split(SEPARATOR);
  const messageId = rest.join(SEPARATOR);
  if (!conversationId.safeParse(conversation).success || !messageIdSchema.safeParse(messageId).success)
    throw new Refusal("not_found", "There is no such task.");
  const chat = await ownConversation(context, { agent: context.agent, id: conversation });
  return new Task(context, { chat, conversation, turn: chat.turn(messageId) });
}

export async function readTask(context: AgentContext, id: string): Promise<Task> {
  const task = await taskAt(context, id);
  await inTime(context, (signal) => task.read(signal));
  return task;
}

/** Does nothing to a task that has ended. */
export async function stopTask(context: RouteContext, task: Task): Promise<void> {
  if (!task.state.end) await inTime(context, (signal) => task.cancel(signal));
}

/** For work that takes only a moment while there is a worker. */
export function inTime<T>({ closing }: RouteContext, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
  return new Deadline(closing)
    .in(REPLY_MS, () => new Refusal("unavailable", "No worker has answered. Try again."))
    .run(work);
}

/** Reads a task that was just sent, if a worker answers soon. Otherwise it stands as queued. */
export async function glanceAt(context: RouteContext, task: Task): Promise<void> {
  const late = Symbol("late");
  const deadline = new Deadline(context.closing).in(GLANCE_MS, () => late);
  try {
    await task.readWhenAble(deadline.signal);
  } catch (error) {
    if (error !== late) throw error;
  } finally {
    deadline.clear();
  }
}

/** Waits as one of the caller's streams, until `work` ends, the caller leaves or their token expires. */
export async function waitFor(context: RouteContext, work: (signal: AbortSignal) => Promise<unknown>): Promise<void> {
  await waitAtMost(context, msLeftOf(context.caller), work);
}
