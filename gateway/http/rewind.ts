// The routes that go back in a conversation, or begin one with earlier turns. An edit is a message with `replaces`.
import { splitWorkflowId } from "../../core/base/names.ts";
import { ownConversation, route } from "../route.ts";
import { attachmentsOf, messageIdOf, PATH, params } from "./conversation.ts";
import * as schemas from "./schemas.ts";

const regenerate = route({
  name: "regenerate",
  method: "post",
  path: `${PATH}/regenerate`,
  summary: "Answer a message again, in place of its turn and all later ones. Their effects are not repeated.",
  params,
  headers: { "Idempotency-Key": "The same as `messageId`." },
  body: schemas.regenerateSchema,
  reply: schemas.sentSchema,
  async handle({ params, body }, context) {
    const chat = await ownConversation(context, params);
    const options = { messageId: messageIdOf(context, body), replaces: body.replaces, text: body.text };
    context.limiter.messages.take(context.caller);
    const { messageId } = await chat.regenerate(options);
    context.lists.conversationsChanged(context.caller);
    return { ...params, workflowId: chat.workflowId, messageId };
  },
});

const fork = route({
  name: "forkConversation",
  method: "post",
  path: `${PATH}/fork`,
  summary: "Start another conversation of yours with a copy of this one's context. It is safe to repeat.",
  params,
  body: schemas.forkSchema,
  reply: schemas.namedSchema,
  async handle({ params, body: { id, before, title } }, context) {
    const chat = await ownConversation(context, params);
    const { workflowId } = await ownConversation(context, { ...params, id });
    context.limiter.messages.take(context.caller);
    await chat.fork(splitWorkflowId(workflowId).id, { before, title });
    context.lists.conversationsChanged(context.caller);
    return { ...params, id, workflowId };
  },
});

const importMessages = route({
  name: "importMessages",
  method: "post",
  path: `${PATH}/import`,
  summary: "Begin the conversation with turns that were held elsewhere. None of their calls runs.",
  params,
  body: schemas.importSchema,
  exactNumbers: true,
  reply: schemas.namedSchema,
  async handle({ params, body: { messages } }, context) {
    const chat = await ownConversation(context, params, messages.find(({ role }) => role === "user")?.text);
    context.limiter.messages.take(context.caller);
    await chat.import(
      messages.map((message) => {
        if (message.role === "assistant") return message;
        const { at, attachments } = message;
        return { ...message, attachments: attachmentsOf(attachments), at: at === undefined ? at : new Date(at) };
      }),
    );
    context.lists.conversationsChanged(context.caller);
    return { ...params, workflowId: chat.workflowId };
  },
});

const rename = route({
  name: "renameConversation",
  method: "post",
  path: `${PATH}/rename`,
  summary: "Set the title that the list shows",
  params,
  body: schemas.renameSchema,
  reply: schemas.doneSchema,
  async handle({ params, body: { title } }, context) {
    const chat = await ownConversation(context, params);
    context.limiter.messages.take(context.caller);
    await chat.rename(title);
    context.lists.conversationsChanged(context.caller);
    return { ok: true } as const;
  },
});

export const REWIND_ROUTES = [regenerate, fork, importMessages, rename];
