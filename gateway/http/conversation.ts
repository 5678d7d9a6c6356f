import { z } from "zod";
import { attachment } from "../../client/index.ts";
import { Deadline } from "../../core/base/abort.ts";
import { jsonBytes } from "../../core/base/json.ts";
import { askedOfOwner } from "../auth/policy.ts";
import { Refusal } from "../refusal.ts";
import { checked, ownConversation, route } from "../route.ts";
import { shownEvent, shownRequest } from "../shown.ts";
import { eventStream, frame } from "../sse.ts";
import { eventSchema } from "./event-schemas.ts";
import * as schemas from "./schemas.ts";

export const PATH = "/agents/{agent}/conversations/{id}";
export const params = z.object({ agent: z.string(), id: schemas.conversationId });

/** Under the 30 s after which many proxies give up. */
const DELETE_WAIT_MS = 25_000;
const STILL_DELETING = new Error("The deletion is still under way.");
const PAGE = { events: 200, bytes: 1024 * 1024 };

export const send = route({
  name: "sendMessage",
  method: "post",
  path: `${PATH}/messages`,
  summary: "Send a message. The first starts the conversation, and the reply comes once the message is durable.",
  params,
  headers: { "Idempotency-Key": "The same as `messageId`." },
  body: schemas.sendSchema,
  reply: schemas.sentSchema,
  async handle({ params, body }, visit) {
    const chat = await ownConversation(visit, params, body.text);
    const key = visit.request.headers.get("idempotency-key") ?? body.messageId;
    if ((body.messageId ?? key) !== key) {
      throw new Refusal("invalid_input", "Idempotency-Key and messageId differ. They mean the same, so send one.");
    }
    visit.counters.messages.take(visit.caller);
    const attachments = body.attachments?.map((file) =>
      attachment({ ...file, data: Buffer.from(file.data, "base64") }),
    );
    const { messageId } = await chat.send(body.text, { messageId: key, whenBusy: body.whenBusy, attachments });
    visit.lists.conversationsChanged(visit.caller);
    return { ...params, workflowId: chat.workflowId, messageId };
  },
});

export const transcript = route({
  name: "getTranscript",
  method: "get",
  path: PATH,
  summary: "A page of the transcript, a cursor to follow from, the open requests and the queued messages",
  params,
  query: z.strictObject({
    after: schemas.cursor.optional(),
    limit: z.coerce.number().int().min(1).max(PAGE.events).default(PAGE.events),
  }),
  reply: schemas.transcriptSchema,
  async handle({ params, query: { after, limit } }, visit) {
    const chat = await ownConversation(visit, params);
    const { workflowId } = chat;
    const read = await chat.transcript({ after, limit: limit + 1 });
    const page = withinBytes(read.slice(0, limit));
    const events = await Promise.all(page.map((event) => shownEvent(visit, chat, event)));
    const requests = await Promise.all(
      (await chat.requests()).map((each) => shownRequest(visit, askedOfOwner(visit, chat, each))),
    );
    return {
      ...params,
      workflowId,
      events: events.filter((event) => event !== undefined),
      cursor: page.at(-1)?.cursor ?? after,
      more: read.length > page.length,
      requests,
      // Read last, so a message that starts meanwhile is in the events that follow the cursor.
      queued: await chat.queued(),
    };
  },
});

export const events = route({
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
  async handle({ params, query }, visit) {
    const chat = await ownConversation(visit, params);
    const lastId = visit.request.headers.get("last-event-id");
    const after = lastId ? checked(schemas.cursor, lastId, "Last-Event-ID") : query.after;
    const source = query.messageId === undefined ? chat : chat.turn(query.messageId);
    const lastFrame = (problem: schemas.Problem): string => frame(problem, { event: "end" });
    return eventStream(visit, {
      lastFrame,
      async *frames(signal) {
        for await (const event of source.events({ after, signal })) {
          const shown = await shownEvent(visit, chat, event);
          if (shown) yield frame(shown, { id: event.cursor });
        }
        yield lastFrame({ code: "ended", message: `The ${source === chat ? "conversation" : "turn"} has ended.` });
      },
    });
  },
});

export const cancel = route({
  name: "cancelTurn",
  method: "post",
  path: `${PATH}/cancel`,
  summary: "Stop a turn, or withdraw a message that queues or has yet to arrive",
  params,
  body: schemas.cancelSchema,
  reply: schemas.doneSchema,
  async handle({ params, body: { messageId } }, visit) {
    const chat = await ownConversation(visit, params);
    await (messageId === undefined ? chat : chat.turn(messageId)).cancel();
    return { ok: true } as const;
  },
});

export const retry = route({
  name: "retryTurn",
  method: "post",
  path: `${PATH}/retry`,
  summary: "Go on from where a failed turn stopped. It does nothing to a turn that is running or has an answer.",
  params,
  body: schemas.retrySchema,
  reply: schemas.doneSchema,
  async handle({ params, body: { messageId } }, visit) {
    const chat = await ownConversation(visit, params);
    visit.counters.messages.take(visit.caller);
    await chat.turn(messageId).retry();
    return { ok: true } as const;
  },
});

export const remove = route({
  name: "deleteConversation",
  method: "delete",
  path: PATH,
  summary: "Delete it for good. The reply comes once that is done, or after 25 s, and the deletion then goes on.",
  params,
  reply: schemas.deletedSchema,
  async handle({ params }, visit) {
    const chat = await ownConversation(visit, params);
    visit.counters.messages.take(visit.caller);
    const release = visit.counters.openStream(visit.caller);
    const erasure = await new Deadline(visit.closing, visit.request.signal)
      .in(DELETE_WAIT_MS, () => STILL_DELETING)
      .run((signal) => chat.delete({ signal }))
      .catch((error) => (error === STILL_DELETING || visit.request.signal.aborted ? undefined : Promise.reject(error)))
      .finally(release);
    visit.lists.conversationsChanged(visit.caller);
    visit.lists.requestsChanged(visit.caller);
    const { seesInternals } = visit.caller;
    const kept = erasure?.kept.map(({ what, why }) => ({ what, why: seesInternals ? why : undefined }));
    return { done: erasure !== undefined, kept };
  },
});

/** At least one, however large. */
function withinBytes<T>(all: T[]): T[] {
  let bytes = 0;
  return all.filter((each, index) => {
    bytes += jsonBytes(each);
    return index === 0 || bytes <= PAGE.bytes;
  });
}
