import { type Conversation, ConversationError, type ConversationEvent, type Turn } from "../../client/index.ts";
import { Deadline } from "../../core/base/abort.ts";
import { redactEvent } from "../redact.ts";
import { Refusal } from "../refusal.ts";
import { ownConversation, type RouteContext } from "../route.ts";
import type { GatewayEvent } from "../schemas.ts";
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
  const after = await readJournal(context, chat, (event) => {
    signal.throwIfAborted();
    thread.take(event);
    messages.add(event);
    messages.trim();
  });

  // With a resume it may be a message that queues behind the interrupted turn.
  const isNew = lastMessage && !thread.turn && (lastMessage === input.messages.at(-1) || entries.length > 0);
  const message = isNew ? { messageId: lastMessage.id, ...contentOf(lastMessage) } : undefined;
  if (message) context.limiter.messages.take(context.caller);
  await resume(context, chat, { entries, thread });
  let sent: Turn | undefined;
  if (message) {
    const { text, ...options } = message;
    const titled = await ownConversation(context, { agent, id: threadId }, text);
    sent = await titled.send(text, options);
    context.lists.conversationsChanged(context.caller);
    messages.addUser(message.messageId, text);
  } else thread.rejoin();
  if (!messages.equals(input.messages)) yield* replaceWith(messages);

  const translator = new Translator(messages);
  const isOver = (): boolean => Boolean(thread.end || !(message || thread.turn) || thread.interrupts.length > 0);
  for await (const each of isOver() ? [] : eventsUnlessRefused(chat, sent, { after, signal })) {
    const event = await redactEvent(context, chat, each);
    if (!event) continue;
    thread.take(event);
    yield* translator.translate(event);
    if (isOver()) break;
  }
  if (!isOver()) throw new Refusal("ended", "The conversation was stopped before the turn ended. Use a new thread.");
  yield* translator.close();
  yield { ...endOf(thread, input), usage: usageOf(translator.usage) };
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
