import { type Conversation, ConversationError, type ConversationEvent, type Turn } from "../../client/index.ts";
import { Deadline } from "../../core/base/abort.ts";
import type { GatewayEvent } from "../http/event-schemas.ts";
import { Refusal } from "../refusal.ts";
import { ownConversation, type Visit } from "../route.ts";
import { shownEvent } from "../shown.ts";
import { interruptOf, resume } from "./interrupts.ts";
import { Messages } from "./messages.ts";
import { type AgUiEvent, contentOf, type RunInput, usageOf } from "./protocol.ts";
import { Thread } from "./thread.ts";
import { Translator } from "./translator.ts";

const PAGE = 250;
/** Of the largest body, which must hold the messages and one more turn's. */
const MESSAGES_SHARE = 1 / 4;

/** One run: it reads the journal, does what the input asks, and follows until the turn ends or needs the caller. */
export async function* run(
  visit: Visit,
  { agent, input, signal }: { agent: string; input: RunInput; signal: AbortSignal },
): AsyncGenerator<AgUiEvent, void> {
  const { threadId, runId, resume: entries = [] } = input;
  const chat = await ownConversation(visit, { agent, id: threadId });
  yield { type: "RUN_STARTED", threadId, runId, protocolVersion: "1.0" };
  const asked = input.messages.findLast(({ role }) => role === "user");
  const thread = new Thread(
    asked?.id,
    entries.map(({ interruptId }) => interruptId),
  );
  const messages = new Messages(visit.options.limits.bodyBytes * MESSAGES_SHARE);
  const after = await readJournal(visit, chat, (event) => {
    signal.throwIfAborted();
    thread.take(event);
    messages.add(event);
    messages.trim();
  });

  // With a resume it may be a message that queues behind the interrupted turn.
  const isNew = asked && !thread.turn && (asked === input.messages.at(-1) || entries.length > 0);
  const message = isNew ? { messageId: asked.id, ...contentOf(asked) } : undefined;
  if (message) visit.counters.messages.take(visit.caller);
  await resume(visit, chat, { entries, thread });
  let sent: Turn | undefined;
  if (message) {
    const { text, ...options } = message;
    const titled = await ownConversation(visit, { agent, id: threadId }, text);
    sent = await titled.send(text, options);
    visit.lists.conversationsChanged(visit.caller);
    messages.addUser(message.messageId, text);
  } else thread.rejoin();
  if (!messages.equals(input.messages)) yield* replaceWith(messages);

  const translator = new Translator(messages);
  const isOver = (): boolean => Boolean(thread.end || !(message || thread.turn) || thread.interrupts.length > 0);
  for await (const each of isOver() ? [] : eventsUnlessRefused(chat, sent, { after, signal })) {
    const event = await shownEvent(visit, chat, each);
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
  const life = new Deadline(signal);
  sent?.answer({ signal: life.signal }).catch((error: unknown) => {
    if (error instanceof ConversationError) life.abort(error);
  });
  try {
    yield* chat.events({ after, signal: life.signal });
  } finally {
    life.abort(new Refusal("ended", "The run has ended."));
    life.clear();
  }
}

/** Returns the cursor to follow from. */
async function readJournal(
  visit: Visit,
  chat: Conversation,
  take: (event: GatewayEvent) => void,
): Promise<string | undefined> {
  for (let after: string | undefined; ; ) {
    const page = await chat.transcript({ after, limit: PAGE }).catch((error: unknown) => {
      if (after === undefined && error instanceof ConversationError && error.code === "not_found") return [];
      throw error;
    });
    for (const each of page) {
      const event = await shownEvent(visit, chat, each);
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

function endOf({ end, interrupts }: Thread, { threadId, runId }: RunInput): AgUiEvent {
  const finished = { type: "RUN_FINISHED", threadId, runId };
  if (!end && interrupts.length > 0) {
    return { ...finished, outcome: { type: "interrupt", interrupts: interrupts.map(interruptOf) } };
  }
  if (!end?.error) return { ...finished, outcome: { type: "success" } };
  if (end.error.reason === "cancelled") return { ...finished, outcome: { type: "cancelled" } };
  return { type: "RUN_ERROR", code: end.error.reason, message: end.error.message };
}
