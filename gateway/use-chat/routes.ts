import { z } from "zod";
import { messagesOf } from "../../core/views/ui-messages.ts";
import { ownConversation, route } from "../route.ts";
import { conversationId } from "../schemas.ts";
import { Journal } from "./journal.ts";
import { chatInputSchema, chunkSchema, sdkQuery, uiMessagesSchema } from "./protocol.ts";
import { newest, resumption } from "./resume.ts";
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
  takesFiles: true,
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
  summary: "For useChat: each reply that the page may lack, from its start. With no reply, a 204.",
  params,
  async handle({ params, query }, context) {
    const following = await resumption(context, await ownConversation(context, params));
    return following ? replyStream(context, following, query.sdk) : new Response(null, { status: 204 });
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
    return newest(context, exchanges).flatMap(messagesOf);
  },
});

export const USE_CHAT_ROUTES = [post, resume, messages];
