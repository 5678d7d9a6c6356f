import { randomUUID } from "node:crypto";
import { type Conversation, ConversationError, type PastMessage, type Turn } from "../../client/index.ts";
import { clientIdOf, editIdOf } from "../../core/rewind/client-id.ts";
import { shownCallIdOf } from "../../core/views/shown-call.ts";
import { BrowserPage } from "../browser-page.ts";
import { eventsUnlessRefused, MESSAGES_SHARE, readJournal } from "../follow.ts";
import { redactEvent } from "../redact.ts";
import { Refusal } from "../refusal.ts";
import { ownConversation, type RouteContext } from "../route.ts";
import type { GatewayEvent } from "../schemas.ts";
import { sendInstead } from "../send-instead.ts";
import { answerBrowserCalls, SubAgentCalls } from "./browser-calls.ts";
import { History, pastOf, type Sending } from "./history.ts";
import { interruptOf, resume } from "./interrupts.ts";
import { Messages } from "./messages.ts";
import { type AgUiEvent, contentOf, type RunInput, usageOf } from "./protocol.ts";
import { Receipt } from "./receipt.ts";
import { Thread } from "./thread.ts";
import { Translator } from "./translator.ts";

type RunEnd = Extract<AgUiEvent, { type: "RUN_FINISHED" | "RUN_ERROR" }>;

/** A run's input, and what it has read of the journal. */
type Reading = { input: RunInput; history: History; thread: Thread; messages: Messages; receipt: Receipt };

/** One run: it reads the journal, does what the input asks, and follows until the turn ends or needs the caller. */
export async function* run(
  context: RouteContext,
  { agent, input, signal }: { agent: string; input: RunInput; signal: AbortSignal },
): AsyncGenerator<AgUiEvent, void> {
  const { threadId, runId, resume: entries = [] } = input;
  const chat = await ownConversation(context, { agent, id: threadId });
  yield { type: "RUN_STARTED", threadId, runId, protocolVersion: "1.0" };
  const lastMessage = input.messages.findLast(({ role }) => role === "user");
  const endsInput = entries.length === 0 && lastMessage && lastMessage === input.messages.at(-1);
  // Checked before the journal is read, so that a bad message costs Temporal nothing.
  const content = endsInput ? contentOf(lastMessage) : undefined;
  const interruptIds = entries.map(({ interruptId }) => interruptId);
  const thread = new Thread(lastMessage?.id, interruptIds);
  const messages = new Messages(context.options.limits.bodyBytes * MESSAGES_SHARE);
  const receipt = new Receipt(input);
  const history = new History(receipt.before);
  const subAgentCalls = new SubAgentCalls();
  const take = (event: GatewayEvent): void => {
    signal.throwIfAborted();
    thread.take(event);
    // The transcript has already left out most replaced turns, and then there is nothing to drop.
    const isLeftOut = event.type === "turns_replaced" && !history.has(event.messageId);
    history.take(event);
    for (const shown of isLeftOut ? [] : subAgentCalls.eventsOf(event)) messages.add(shown);
    messages.trim();
  };
  let after = await readJournal(context, chat, { take });

  // With a resume it may be a message that queues behind the interrupted turn, and is never an edit.
  const queues = entries.length > 0 && lastMessage && !thread.turn ? { messageId: lastMessage.id } : undefined;
  const sending = endsInput ? await sendingOf(context, chat, { input, history, thread, messages, receipt }) : queues;
  const message = lastMessage && sending && { replaces: undefined, ...sending, ...(content ?? contentOf(lastMessage)) };
  if (message) context.limiter.messages.take(context.caller);
  // A client must close each interrupt to send a message, which is then the answer to its question.
  const givesWay = ({ interruptId, status }: (typeof entries)[number]): boolean =>
    Boolean(message) && status === "cancelled" && thread.open.get(interruptId)?.kind === "question";
  await resume(context, chat, { entries: entries.filter((entry) => !givesWay(entry)), thread });
  await answerBrowserCalls(context, chat, { messages: input.messages, thread });
  const page = new BrowserPage(chat);
  let sent: Turn | undefined;
  if (message) {
    const { text } = message;
    const past = history.isEmpty && endsInput ? pastOf(input.messages.slice(0, -1)) : [];
    const titled = await ownConversation(context, { agent, id: threadId }, past[0]?.text ?? text);
    if (past.length > 0 && (await importUnlessBegun(titled, past))) after = await readJournal(context, chat, { take });
    // The page that has the calls may be gone, and the new message would then queue until they expired.
    const isStuck = message.replaces === undefined && !thread.turn && !(await mayEnd(thread, page));
    const requests = isStuck ? thread.forCaller : [];
    sent = await sendInstead(context, { chat: titled, open: thread.open }, { ...message, requests });
    context.lists.conversationsChanged(context.caller);
    if (message.replaces !== undefined) {
      messages.dropFrom(message.replaces);
      thread.expect(message.messageId);
    } else thread.closeQuestion();
    messages.addUser(message.messageId, text);
  } else thread.rejoin();
  context.pastRuns.noteTaken(chat.workflowId, input);
  if (!messages.equals(input.messages)) yield* replaceWith(messages);
  yield* receipt.update(history.newest);

  const translator = new Translator(messages);
  let isOver = !(message || thread.turn) || (await mayEnd(thread, page));
  for await (const each of isOver ? [] : eventsUnlessRefused(chat, sent, { after, signal })) {
    const event = await redactEvent(context, chat, each);
    // Until an edit's turn begins, the events are those of the turn that it cancels.
    const isReplaced = message?.replaces !== undefined && !thread.turn && event?.turn !== message.messageId;
    if (!event || isReplaced || (event.type === "turns_replaced" && event.turn === message?.messageId)) continue;
    thread.take(event);
    history.take(event);
    for (const shown of subAgentCalls.eventsOf(event)) yield* translator.translate(shown);
    yield* receipt.update(history.newest);
    isOver = await mayEnd(thread, page);
    if (isOver) break;
  }
  if (!isOver) throw new Refusal("ended", "The conversation was stopped before the turn ended. Use a new thread.");
  yield* translator.close();
  if (thread.end && !signal.aborted) context.pastRuns.noteShown(chat.workflowId, thread.end);
  yield { ...endOf(thread, input), usage: usageOf(translator.usage) };
}

/** A client runs the calls that a run leaves unanswered, so the run stays open while another page has them. */
async function mayEnd({ end, forCaller }: Thread, page: BrowserPage): Promise<boolean> {
  if (end || forCaller.some(({ kind }) => kind !== "browser")) return true;
  return forCaller.length > 0 && page.take(forCaller);
}

/** How to send the user's message that ends the input. Undefined if the run only joins a turn that there is. */
async function sendingOf(
  context: RouteContext,
  chat: Conversation,
  { input, history, thread, messages, receipt }: Reading,
): Promise<Sending | undefined> {
  const { pastRuns } = context;
  const isRepeat = pastRuns.isRepeat(chat.workflowId, input);
  // A request that comes again late lacks the turns since, and must not take them back.
  if (isRepeat && thread.end) return undefined;
  const hasAnswer = messages.snapshot.at(-1)?.role !== "user";
  const { end } = thread;
  const wasShown = end && (receipt.before?.end === end.cursor || pastRuns.wasShown(chat.workflowId, end));
  const sending = history.sendingOf(input, hasAnswer && wasShown);
  if (!sending || !history.hasEdits || !(await wasSent(context, chat, sending.messageId))) return sending;
  // The client has gone back to a message that was replaced, and the journal has used that id.
  return isRepeat ? undefined : { ...sending, messageId: editIdOf(clientIdOf(sending.messageId), randomUUID()) };
}

async function wasSent(context: RouteContext, chat: Conversation, messageId: string): Promise<boolean> {
  let found = false;
  const take = (event: GatewayEvent): void => {
    found ||= (event.type === "turn_started" || event.type === "turn_steered") && event.messageId === messageId;
  };
  await readJournal(context, chat, { take, all: true });
  return found;
}

/** The thread may have a first message that is not in the journal yet. */
function importUnlessBegun(chat: Conversation, past: PastMessage[]): Promise<boolean> {
  return chat.import(past).then(
    () => true,
    (error) => (error instanceof ConversationError && error.code === "conflict" ? false : Promise.reject(error)),
  );
}

/** A client keeps the messages that it has in place and appends the others, so the order holds only from empty. */
function replaceWith({ snapshot }: Messages): AgUiEvent[] {
  return [[], snapshot].map((messages) => ({ type: "MESSAGES_SNAPSHOT", messages }));
}

function endOf({ end, forCaller }: Thread, { threadId, runId }: RunInput): RunEnd {
  const finished = { type: "RUN_FINISHED", threadId, runId } as const;
  const interrupts = forCaller.filter(({ kind }) => kind !== "browser");
  if (!end && interrupts.length > 0) {
    return { ...finished, outcome: { type: "interrupt", interrupts: interrupts.map(interruptOf) } };
  }
  if (!end && forCaller.length > 0) {
    return { ...finished, outcome: { type: "success", pendingToolCallIds: forCaller.map(shownCallIdOf) } };
  }
  if (!end?.error) return { ...finished, outcome: { type: "success" } };
  if (end.error.reason === "cancelled") return { ...finished, outcome: { type: "cancelled" } };
  return { type: "RUN_ERROR", code: end.error.reason, message: end.error.message };
}
