import { z } from "zod";
import { type Attachment, attachment, TurnError } from "../../client/index.ts";
import { Deadline } from "../../core/base/abort.ts";
import { type Json, jsonBytes } from "../../core/base/json.ts";
import { startsTurn } from "../../core/views/events.ts";
import { ownedByCaller } from "../auth/policy.ts";
import { redactEvent, redactRequest, redactTurnError } from "../redact.ts";
import { Refusal } from "../refusal.ts";
import { checked, ownConversation, type RouteContext, route } from "../route.ts";
import { conversationId, eventSchema, type Problem } from "../schemas.ts";
import { eventStream, frame } from "../sse.ts";
import * as schemas from "./schemas.ts";

export const PATH = "/agents/{agent}/conversations/{id}";
export const params = z.object({ agent: z.string(), id: conversationId });

/** Under the 30 s after which many proxies give up. */
const LONGEST_WAIT_S = 25;
const STILL_RUNNING = Symbol("still running");
const PAGE = { events: 200, turns: 100, bytes: 1024 * 1024 };

export const send = route({
  name: "sendMessage",
  method: "post",
  path: `${PATH}/messages`,
  summary: "Send a message. The first starts the conversation, and the reply comes once the message is durable.",
  params,
  headers: { "Idempotency-Key": "The same as `messageId`." },
  body: schemas.sendSchema,
  reply: schemas.sentSchema,
  async handle({ params, body }, context) {
    const chat = await ownConversation(context, params, body.text.trim() || body.attachments?.[0]?.name);
    const key = messageIdOf(context, body);
    context.limiter.messages.take(context.caller);
    const [attachments, { whenBusy, replaces }] = [attachmentsOf(body.attachments), body];
    const { messageId } = await chat.send(body.text, { messageId: key, whenBusy, attachments, replaces });
    context.lists.conversationsChanged(context.caller);
    return { ...params, workflowId: chat.workflowId, messageId };
  },
});

const answer = route({
  name: "getAnswer",
  method: "get",
  path: `${PATH}/messages/{messageId}`,
  summary: "Wait for a message's answer. While it waits, it counts as a stream.",
  params: params.extend({ messageId: schemas.messageId }),
  query: z.strictObject({
    wait: z.coerce.number().min(1).max(LONGEST_WAIT_S).default(LONGEST_WAIT_S).describe("In seconds."),
  }),
  reply: schemas.turnSchema,
  async handle({ params, query }, context) {
    const turn = (await ownConversation(context, params)).turn(params.messageId);
    const ms = Math.min(query.wait * 1000, (context.caller.expiresAt ?? Infinity) - Date.now());
    try {
      const answer = await waitAtMost(context, ms, (signal) => turn.answer({ signal }));
      return answer ? { ended: true, ...answer, output: answer.output as Json | undefined } : { ended: false };
    } catch (error) {
      if (!(error instanceof TurnError)) throw error;
      return { ended: true, ...error.partial, output: undefined, error: redactTurnError(context, error) };
    }
  },
});

const transcript = route({
  name: "getTranscript",
  method: "get",
  path: PATH,
  summary: "A page of the transcript, a cursor to follow from, the open requests and the queued messages",
  params,
  query: z.strictObject({
    after: schemas.cursor.optional(),
    before: schemas.cursor.optional().describe("Only what comes before this event."),
    last: z.coerce.number().int().min(1).max(PAGE.turns).optional().describe("Begins this many turns from the end."),
    limit: z.coerce.number().int().min(1).max(PAGE.events).default(PAGE.events),
    all: z.enum(["true", "false"]).optional().describe("With true, the turns that were replaced too."),
  }),
  reply: schemas.transcriptSchema,
  async handle({ params, query: { after, before, last, limit, all } }, context) {
    const chat = await ownConversation(context, params);
    const { workflowId } = chat;
    // One more turn, or one more event, shows whether there are more.
    const size = last === undefined ? { limit: limit + 1 } : { last: last + 1 };
    const found = await chat.transcript({ after, before, ...size, all: all === "true" });
    const starts = found.filter(startsTurn);
    const first = last !== undefined && starts.length > last ? starts[1] : undefined;
    const read = first ? found.slice(found.indexOf(first)) : found;
    const page = withinBytes(read.slice(0, limit));
    const events = await Promise.all(page.map((event) => redactEvent(context, chat, event)));
    const requests = await Promise.all(
      (await chat.requests()).map((each) => redactRequest(context, ownedByCaller(context, chat, each))),
    );
    return {
      ...params,
      workflowId,
      events: events.filter((event) => event !== undefined),
      cursor: page.at(-1)?.cursor ?? after,
      earlier: first?.cursor,
      speaker: last !== undefined && before === undefined ? await chat.agent() : undefined,
      more: read.length > page.length,
      requests,
      // Read last, so a message that starts meanwhile is in the events that follow the cursor.
      queued: await chat.queued(),
    };
  },
});

const events = route({
  name: "followEvents",
  method: "get",
  path: `${PATH}/events`,
  summary: "Follow the events. A durable one has its cursor as its id. The last is named `end`, and says why.",
  params,
  query: z.strictObject({
    after: schemas.cursor.optional(),
    messageId: schemas.messageId.optional().describe("Only this message's turn."),
  }),
  headers: { "Last-Event-ID": "Goes before `after`." },
  reply: eventSchema,
  streams: true,
  async handle({ params, query }, context) {
    const chat = await ownConversation(context, params);
    const lastId = context.request.headers.get("last-event-id");
    const after = lastId ? checked(schemas.cursor, lastId, "Last-Event-ID") : query.after;
    const source = query.messageId === undefined ? chat : chat.turn(query.messageId);
    const lastFrame = (problem: Problem): string => frame(problem, { event: "end" });
    return eventStream(context, {
      lastFrame,
      async *frames(signal) {
        for await (const event of source.events({ after, signal })) {
          const shown = await redactEvent(context, chat, event);
          if (shown) yield frame(shown, { id: event.cursor });
        }
        yield lastFrame({ code: "ended", message: `The ${source === chat ? "conversation" : "turn"} has ended.` });
      },
    });
  },
});

const cancel = route({
  name: "cancelTurn",
  method: "post",
  path: `${PATH}/cancel`,
  summary: "Stop a turn, or withdraw a message that queues or has yet to arrive",
  params,
  body: schemas.cancelSchema,
  reply: schemas.doneSchema,
  async handle({ params, body: { messageId } }, context) {
    const chat = await ownConversation(context, params);
    await (messageId === undefined ? chat : chat.turn(messageId)).cancel();
    return { ok: true } as const;
  },
});

const retry = route({
  name: "retryTurn",
  method: "post",
  path: `${PATH}/retry`,
  summary: "Go on from where a failed turn stopped. It does nothing to a turn that is running or has an answer.",
  params,
  body: schemas.retrySchema,
  reply: schemas.doneSchema,
  async handle({ params, body: { messageId } }, context) {
    const chat = await ownConversation(context, params);
    context.limiter.messages.take(context.caller);
    await chat.turn(messageId).retry();
    return { ok: true } as const;
  },
});

const remove = route({
  name: "deleteConversation",
  method: "delete",
  path: PATH,
  summary: "Delete it for good. The reply comes once that is done, or after 25 s, and the deletion then goes on.",
  params,
  reply: schemas.deletedSchema,
  async handle({ params }, context) {
    const chat = await ownConversation(context, params);
    context.limiter.messages.take(context.caller);
    const erasure = await waitAtMost(context, LONGEST_WAIT_S * 1000, (signal) => chat.delete({ signal }));
    context.lists.conversationsChanged(context.caller);
    context.lists.requestsChanged(context.caller);
    const { seesInternals } = context.caller;
    const kept = erasure?.kept.map(({ what, why }) => ({ what, why: seesInternals ? why : undefined }));
    return { done: erasure !== undefined, kept };
  },
});

export const CONVERSATION_ROUTES = [send, answer, transcript, events, cancel, retry, remove];

export function messageIdOf(
  { request }: RouteContext,
  { messageId }: Pick<schemas.Send, "messageId">,
): string | undefined {
  const key = request.headers.get("idempotency-key") ?? messageId;
  if ((messageId ?? key) === key) return key;
  throw new Refusal("invalid_input", "Idempotency-Key and messageId differ. They mean the same, so send one.");
}

export function attachmentsOf(files: schemas.Send["attachments"]): Attachment[] | undefined {
  return files?.map((file) => attachment({ ...file, data: Buffer.from(file.data, "base64") }));
}

/** Undefined if the time runs out or the caller leaves first. The wait counts as one of the caller's streams. */
export function waitAtMost<T>(
  context: RouteContext,
  ms: number,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T | undefined> {
  const { caller, limiter, closing, request } = context;
  const release = limiter.openStream(caller);
  return new Deadline(closing, request.signal)
    .in(ms, () => STILL_RUNNING)
    .run(work)
    .catch((error) => (error === STILL_RUNNING || request.signal.aborted ? undefined : Promise.reject(error)))
    .finally(release);
}

/** The events that fit in a page, and always the first, however large it is. */
function withinBytes<T>(all: T[]): T[] {
  let bytes = 0;
  return all.filter((each, index) => {
    bytes += jsonBytes(each);
    return index === 0 || bytes <= PAGE.bytes;
  });
}
