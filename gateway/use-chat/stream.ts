import { setTimeout as delay } from "node:timers/promises";
import type { Turn } from "../../client/index.ts";
import { isAskedInWords, requestInWords } from "../../core/views/request-in-words.ts";
import { shownCallIdOf } from "../../core/views/shown-call.ts";
import { type Exchange, replyIdOf } from "../../core/views/ui-messages.ts";
import { BrowserPage } from "../browser-page.ts";
import { eventsUnlessRefused } from "../follow.ts";
import { redactEvent } from "../redact.ts";
import { Refusal } from "../refusal.ts";
import type { RouteContext } from "../route.ts";
import type { GatewayEvent } from "../schemas.ts";
import { eventStream, frame } from "../sse.ts";
import { copiesFor, isCopy, isQueued, originalIdOf } from "./ahead.ts";
import type { Journal } from "./journal.ts";
import type { Chunk, SentPart } from "./protocol.ts";
import { Writer } from "./writer.ts";

export interface Following {
  journal: Journal;
  /** The message whose reply is streamed. It may not be in the journal yet. */
  messageId: string;
  /** Set if this request sent it. */
  sent?: Turn;
  /** The parts of the reply that the client has already. */
  has?: readonly SentPart[];
  /** Set if the message was not sent, since it does not answer an MCP server's question. The reply is this text. */
  problem?: string;
  /** For a resume: the exchanges whose replies go first. */
  earlier?: readonly Exchange[];
  /** For a resume: the ids of the messages whose replies follow. */
  queued?: readonly string[];
}

const DONE = "data: [DONE]\n\n";

/** How long a stream leaves a `once` call to a queued message's stream, whose page would send the result by itself. */
const HEAD_START_MS = 10_000;

/** The events that have no part. `onData` gets them. */
const NOTICES = new Set<GatewayEvent["type"]>([
  "model_queued",
  "model_retrying",
  "call_progress",
  "call_retrying",
  "request_opened",
  "request_answered",
  "handed_off",
  "call_undone",
  "call_not_undone",
  "wakeup_set",
  "wakeup_cancelled",
  "warning",
]);

/** Streams a reply until its turn ends or needs the caller. A reader who leaves changes nothing. */
export function replyStream(context: RouteContext, following: Following, sdk: "6" | "7"): Response {
  const { journal, has = [], earlier = [], queued = [] } = following;
  const options = { canReset: sdk === "7" };
  let writer = new Writer(has, options);
  const page = new BrowserPage(journal.chat);
  const framesOf = (chunks: Chunk[]): string => chunks.map((chunk) => frame(chunk)).join("");

  // On a resume, a `start` with another id makes the client begin another message, or replace the one that it has.
  async function* replies(signal: AbortSignal): AsyncGenerator<Chunk[], void> {
    for (const { messageId, reply } of earlier.filter(({ reply }) => reply.length > 0)) {
      const whole = new Writer([], options);
      yield [startOf(messageId), ...whole.sync(reply), ...whole.close()];
    }
    let { messageId } = following;
    let end = yield* follow(context, following, { writer, signal });
    for (const next of queued) {
      const [[last], [known]] = [journal.from(messageId), journal.from(next)];
      if (!last?.end) break;
      // A message that has joined a turn was answered in that turn's reply.
      if (known && (known.turn !== next || (known.end && !hasOutcome(known)))) continue;
      [messageId, writer] = [next, new Writer([], options)];
      end = yield* follow(context, { journal, messageId }, { writer, signal });
    }
    yield [end];
  }

  const response = eventStream(context, {
    lastFrame: ({ message }) => framesOf([...writer.close(), { type: "error", errorText: message }]) + DONE,
    async *frames(signal) {
      for await (const chunks of replies(signal))
        if (chunks.length > 0) yield framesOf(await withOwnCalls(chunks, journal, page));
      yield DONE;
    },
  });
  response.headers.set("x-vercel-ai-ui-message-stream", "v1");
  return response;
}

/** Shows a call that another page has as `input-streaming`, which does not reach `onToolCall` but can take an output. */
async function withOwnCalls(chunks: Chunk[], { chat, thread }: Journal, page: BrowserPage): Promise<Chunk[]> {
  const shown: Chunk[] = [];
  let headStart: Promise<void> | undefined;
  for (const chunk of chunks) {
    const { type, input, ...call } = chunk;
    const runs = type === "tool-input-available" && !call.providerExecuted;
    const id = call.toolCallId as string | undefined;
    const request = runs ? thread.forPage.find((each) => shownCallIdOf(each) === originalIdOf(id)) : undefined;
    if (request?.once && !isCopy(id) && (await chat.queued()).length > 0) {
      headStart ??= delay(HEAD_START_MS);
      await headStart;
    }
    if (!runs || (request && (await page.take([request])))) shown.push(chunk);
    else {
      const delta = { type: "tool-input-delta", toolCallId: call.toolCallId, inputTextDelta: JSON.stringify(input) };
      shown.push({ type: "tool-input-start", ...call }, delta);
    }
  }
  return shown;
}

/** Returns the chunk that ends the stream if no reply follows. */
async function* follow(
  context: RouteContext,
  { journal, messageId, sent, problem }: Following,
  { writer, signal }: { writer: Writer; signal: AbortSignal },
): AsyncGenerator<Chunk[], Chunk> {
  const { chat, thread } = journal;
  const sync = (): Chunk[] => [
    ...writer.syncCopies(copiesFor(journal, writer)),
    ...writer.sync(journal.from(messageId).flatMap(({ reply }) => reply)),
  ];
  const events = eventsUnlessRefused(chat, sent, { after: journal.cursor, signal });
  // The journal has the answer to a question just before the message that gave it.
  let hasAnswered = false;
  yield [startOf(messageId), ...writer.withdraw(), ...sync()];
  try {
    if (problem) {
      yield writer.ask(problem);
      return { type: "finish", finishReason: "stop" };
    }
    for (;;) {
      const [own] = journal.from(messageId);
      // A sign-in ends in another tab, so the stream stays open for the rest of the reply.
      const needsCaller = thread.forCaller.some(({ kind }) => kind !== "consent");
      if (own && (own.end || (own.turn === thread.running && needsCaller))) {
        yield writer.close();
        return endOf(own);
      }
      if (!own && journal.messageIds.has(messageId))
        throw new Refusal("conflict", "The message was replaced from elsewhere. Load the chat again.");
      const waits = thread.forCaller.length > 0 || thread.forPage.length > 0;
      if (!own && !hasAnswered && waits && (await isQueued(journal, messageId))) {
        yield writer.syncCopies(copiesFor(journal, writer, { addOpen: true }));
        if (thread.forCaller.length > 0) {
          // The message came before these questions, so only a later message can answer them.
          yield thread.forCaller.filter(isAskedInWords).flatMap((each) => writer.ask(requestInWords(each)));
          return { type: "finish", finishReason: "tool-calls" };
        }
      }
      const { done, value } = await events.next();
      if (done) throw new Refusal("ended", "The conversation was stopped before the turn ended. Start a new chat.");
      hasAnswered ||= value.type === "request_answered" && value.messageId === messageId;
      const event = await redactEvent(context, chat, value);
      if (!event) continue;
      journal.take(event);
      yield [...(value.cursor ? sync() : []), ...(event.turn === own?.turn ? liveChunksOf(event, writer) : [])];
    }
  } finally {
    await events.return();
  }
}

function liveChunksOf(event: GatewayEvent, writer: Writer): Chunk[] {
  if (event.type === "text_delta") return writer.draft("text", event.text);
  if (event.type === "reasoning_delta") return writer.draft("reasoning", event.text);
  if (event.type === "text_reset") return writer.withdraw();
  return NOTICES.has(event.type) ? [{ type: "data-outlast", data: event, transient: true }] : [];
}

function startOf(messageId: string): Chunk {
  return { type: "start", messageId: replyIdOf(messageId) };
}

function endOf({ end }: Exchange): Chunk {
  if (!end?.error) return { type: "finish", finishReason: end ? "stop" : "tool-calls" };
  return end.error.reason === "cancelled" ? { type: "abort" } : { type: "error", errorText: end.error.message };
}

/** A message that was withdrawn has nothing to show. */
export function hasOutcome({ reply, end }: Exchange): boolean {
  return reply.length > 0 || (end?.error !== undefined && end.error.reason !== "cancelled");
}
