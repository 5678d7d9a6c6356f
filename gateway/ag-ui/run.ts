import {
  type Conversation,
  ConversationError,
  type ConversationEvent,
  type PastMessage,
  type Turn,
} from "../../client/index.ts";
import { Deadline } from "../../core/base/abort.ts";
import { redactEvent } from "../redact.ts";
import { Refusal } from "../refusal.ts";
import { ownConversation, type RouteContext } from "../route.ts";
import type { GatewayEvent } from "../schemas.ts";
import { History, pastOf } from "./history.ts";
import { interruptOf, resume } from "./interrupts.ts";
import { Messages } from "./messages.ts";
import { type AgUiEvent, contentOf, type RunInput, usageOf } from "./protocol.ts";
import { Thread } from "./thread.ts";
import { Translator } from "./translator.ts";

type RunEnd = Extract<AgUiEvent, { type: "RUN_FINISHED" | "RUN_ERROR" }>;

const PAGE = 250;
/** The share of the body limit that the messages may fill, since the client sends them back with another turn's. */
const MESSAGES_SHARE = 1 / 4;

/** One run: it reads the journal, does what the input asks, and follows until the turn ends or needs the caller. */
export async function* run(
  context: RouteContext,
  { agent, input, signal }: { agent: string; input: RunInput; signal: AbortSignal },
): AsyncGenerator<AgUiEvent, void> {
  const { threadId, runId, resume: entries = [] } = input;
  const chat = await ownConversation(context, { agent, id: threadId });
  yield { type: "RUN_STARTED", threadId, runId, protocolVersion: "1.0" };
  const lastMessage = input.messages.findLast(({ role }) => role === "user");
  const interruptIds = entries.map(({ interruptId }) => interruptId);
  const thread = new Thread(lastMessage?.id, interruptIds);
  const messages = new Messages(context.options.limits.bodyBytes * MESSAGES_SHARE);
  const history = new History();
  const take = (event: GatewayEvent): void => {
    signal.throwIfAborted();
    thread.take(event);
    history.take(event);
    messages.add(event);
    messages.trim();
  };
  let after = await readJournal(context, chat, take);

  // With a resume it may be a message that queues behind the interrupted turn, and is never an edit.
  const queues = entries.length > 0 && lastMessage && !thread.turn ? { messageId: lastMessage.id } : undefined;
  const endsInput = entries.length === 0 && lastMessage && lastMessage === input.messages.at(-1);
  const sending = endsInput ? history.sendingOf(input) : queues;
  const message = lastMessage && sending && { replaces: undefined, ...sending, ...contentOf(lastMessage) };
  if (message) context.limiter.messages.take(context.caller);
  await resume(context, chat, { entries, thread });
  let sent: Turn | undefined;
  if (message) {
    const { text, ...options } = message;
    const past = history.isEmpty && endsInput ? pastOf(input.messages.slice(0, -1)) : [];
    const titled = await ownConversation(context, { agent, id: threadId }, past[0]?.text ?? text);
    if (past.length > 0 && (await importUnlessBegun(titled, past))) after = await readJournal(context, chat, take);
    sent = await titled.send(text, options);
    context.lists.conversationsChanged(context.caller);
    if (message.replaces !== undefined) {
      messages.dropFrom(message.replaces);
      thread.expect(message.messageId);
    }
    messages.addUser(message.messageId, text);
  } else thread.rejoin();
  if (!messages.equals(input.messages)) yield* replaceWith(messages);

  const translator = new Translator(messages);
  const isOver = (): boolean => Boolean(thread.end || !(message || thread.turn) || thread.interrupts.length > 0);
  for await (const each of isOver() ? [] : eventsUnlessRefused(chat, sent, { after, signal })) {
    const event = await redactEvent(context, chat, each);
    // Until an edit's turn begins, the events are those of the turn that it cancels.
    const isReplaced = message?.replaces !== undefined && !thread.turn && event?.turn !== message.messageId;
    if (!event || isReplaced || (event.type === "turns_replaced" && event.turn === message?.messageId)) continue;
    thread.take(event);
    yield* translator.translate(event);
    if (isOver()) break;
  }
  if (!isOver()) throw new Refusal("ended", "The conversation was stopped before the turn ended. Use a new thread.");
  yield* translator.close();
  yield { ...endOf(thread, input), usage: usageOf(translator.usage) };
}

/** The thread may have a first message that is not in the journal yet. */
function importUnlessBegun(chat: Conversation, past: PastMessage[]): Promise<boolean> {
  return chat.import(past).then(
    () => true,
    (error) => (error instanceof ConversationError && error.code === "conflict" ? false : Promise.reject(error)),
  );
}

/** A message that is refused after its send has resolved leaves no event, so only its answer can end the run. */
async function* eventsUnlessRefused(
  chat: Conversation,
  sent: Turn | undefined,
  { after, signal }: { after: string | undefined; signal: AbortSignal },
): AsyncGenerator<ConversationEvent, void> {
  const lifetime = new Deadline(signal);
  sent?.answer({ signal: lifetime.signal }).catch((error: unknown) => {
    if (error instanceof ConversationError) lifetime.abort(error);
  });
  try {
    yield* chat.events({ after, signal: lifetime.signal });
  } finally {
    lifetime.abort(new Refusal("ended", "The run has ended."));
    lifetime.clear();
  }
}

/** Returns the cursor to follow from. */
async function readJournal(
  context: RouteContext,
  chat: Conversation,
  take: (event: GatewayEvent) => void,
): Promise<string | undefined> {
  for (let after: string | undefined; ; ) {
    const page = await chat.transcript({ after, limit: PAGE }).catch((error: unknown) => {
      if (after === undefined && error instanceof ConversationError && error.code === "not_found") return [];
      throw error;
    });
    for (const each of page) {
      const event = await redactEvent(context, chat, each);
      if (event) take(event);
    }
    after = page.at(-1)?.cursor ?? after;
    if (page.length < PAGE) return after;
  }
}

/** A client keeps the messages that it has in place and appends the others, so the order holds only from empty. */
function replaceWith({ snapshot }: Messages): AgUiEvent[] {
  return [[], snapshot].map((messages) => ({ type: "MESSAGES_SNAPSHOT", messages }));
}

function endOf({ end, interrupts }: Thread, { threadId, runId }: RunInput): RunEnd {
  const finished = { type: "RUN_FINISHED", threadId, runId } as const;
  if (!end && interrupts.length > 0) {
    return { ...finished, outcome: { type: "interrupt", interrupts: interrupts.map(interruptOf) } };
  }
  if (!end?.error) return { ...finished, outcome: { type: "success" } };
  if (end.error.reason === "cancelled") return { ...finished, outcome: { type: "cancelled" } };
  return { type: "RUN_ERROR", code: end.error.reason, message: end.error.message };
}
