import { z } from "zod";
import { ConversationError } from "../../client/index.ts";
import { jsonBytes } from "../../core/base/json.ts";
import { type Exchange, messagesOf, type UiMessage } from "../../core/views/ui-messages.ts";
import { MESSAGES_SHARE } from "../follow.ts";
import { ownConversation, route } from "../route.ts";
import { conversationId } from "../schemas.ts";
import { Journal } from "./journal.ts";
import { chatInputSchema, chunkSchema, sdkQuery, uiMessagesSchema } from "./protocol.ts";
import { replyStream } from "./stream.ts";
import { submit } from "./submit.ts";

const PATH = "/agents/{agent}/chat";
const params = z.object({ agent: z.string(), id: conversationId });
const streaming = { query: sdkQuery, reply: chunkSchema, streams: true } as const;

const post = route({
  ...streaming,
  name: "postChat",
  method: "post",
  path: PATH,
  summary: "For the AI SDK's useChat. The chat's id is your id for the conversation.",
  params: params.omit({ id: true }),
  body: chatInputSchema,
  exactNumbers: true,
  async handle({ params: { agent }, query, body }, context) {
    context.limiter.checkStream(context.caller);
    return replyStream(context, await submit(context, agent, body), query.sdk);
  },
});

const resume = route({
  ...streaming,
  name: "resumeChat",
  method: "get",
  path: `${PATH}/{id}/stream`,
  summary: "For useChat: the reply that is under way, or else the last one, from its start. With no reply, a 204.",
  params,
  async handle({ params, query }, context) {
    const chat = await ownConversation(context, params);
    // Read first, so that a message which starts meanwhile is in the journal.
    const queued = await chat.queued().catch((error: unknown) => {
      if (error instanceof ConversationError && error.code === "not_found") return [];
      throw error;
    });
    const journal = await Journal.read(context, chat);
    const next =
      journal.exchanges.findLast(({ turn }) => turn === journal.thread.running) ??
      queued.find(({ messageId }) => !journal.messageIds.has(messageId)) ??
      // The turn may have ended since the page loaded its messages or lost its connection.
      journal.exchanges.findLast(hasOutcome);
    if (!next) return new Response(null, { status: 204 });
    return replyStream(context, { journal, messageId: next.messageId }, query.sdk);
  },
});

const messages = route({
  name: "getChatMessages",
  method: "get",
  path: `${PATH}/{id}`,
  summary: "For useChat: the messages so far, or the newest turns that fit in a quarter of the body limit",
  params,
  reply: uiMessagesSchema,
  async handle({ params }, context) {
    const { exchanges } = await Journal.read(context, await ownConversation(context, params));
    return newest(exchanges, context.options.limits.bodyBytes * MESSAGES_SHARE);
  },
});

export const USE_CHAT_ROUTES = [post, resume, messages];

/** A message that was withdrawn has nothing to show. */
function hasOutcome({ reply, end }: Exchange): boolean {
  return reply.length > 0 || (end?.error !== undefined && end.error.reason !== "cancelled");
}

/** The last exchange is given however large it is. */
function newest(exchanges: readonly Exchange[], maxBytes: number): UiMessage[] {
  const kept: UiMessage[] = [];
  let bytes = 0;
  for (const exchange of exchanges.toReversed()) {
    const own = messagesOf(exchange);
    bytes += jsonBytes(own);
    if (bytes > maxBytes && kept.length > 0) break;
    kept.unshift(...own);
  }
  return kept;
}
