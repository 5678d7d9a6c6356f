// What a POST of `useChat` asks for: a new message, an edit, a regeneration, or the rest of a reply.
import type { Turn } from "../../client/index.ts";
import { hashOf } from "../../core/base/hash.ts";
import { clientIdOf, editIdOf } from "../../core/rewind/client-id.ts";
import { answerInWords, isAskedInWords } from "../../core/views/request-in-words.ts";
import { type Exchange, replyIdOf } from "../../core/views/ui-messages.ts";
import { answerFromMessages } from "../answers.ts";
import { Refusal } from "../refusal.ts";
import { ownConversation, type RouteContext } from "../route.ts";
import type { GatewayRequest } from "../schemas.ts";
import { sendInstead } from "../send-instead.ts";
import { isCopy } from "./ahead.ts";
import { Journal } from "./journal.ts";
import { answerIn, type ChatInput, contentOf, holdsAnswer, partsOf, type SentMessage } from "./protocol.ts";
import type { Following } from "./stream.ts";

const STALE = "The chat has later messages. Load it again. To replace them, name the reply to regenerate as messageId.";

/** Does what the input asks, unless that was done before, and says which reply to stream. */
export async function submit(context: RouteContext, agent: string, input: ChatInput): Promise<Following> {
  const { id, messages, trigger, messageId: named } = input;
  const last = messages.at(-1);
  const lastReply = messages.findLast(({ role }) => role === "assistant");
  const namedReply = messages.findLast((each) => each.id === named && each.role === "assistant");
  const continued = trigger === "submit-message" ? (namedReply ?? (last === lastReply ? last : undefined)) : undefined;
  if (!continued && last?.role !== "user")
    throw new Refusal("invalid_input", "messages must end with a user's message, or with the reply to go on with.");
  const content = !continued && last ? contentOf(last) : undefined;
  const chat = await ownConversation(context, { agent, id }, content?.text);

  const has = partsOf(continued ?? lastReply);
  const answers = has.filter(holdsAnswer);
  const wasOpen = new Set<string>();
  if (answers.length > 0) {
    await answerFromMessages(context, chat, (request) => {
      wasOpen.add(request.id);
      return answerIn(answers, request);
    });
  }
  // Read first, so that a message which starts meanwhile is in the journal.
  const queued = continued && has.some(({ toolCallId }) => isCopy(toolCallId)) ? await chat.queued() : [];
  const journal = await Journal.read(context, chat);
  if (continued) return { journal, messageId: messageIdOf(continued, [...journal.exchanges, ...queued]), has };

  const answered = await answerServer(context, journal, { id: (last as SentMessage).id, ...(content as Content) });
  if (answered) return answered;
  const { open, forPage } = journal.thread;
  const isAnswer = [...open.values()].some(isAskedInWords);
  // The answers above may have led to new requests, which the user has not seen.
  const requests = isAnswer ? [] : forPage.filter(({ id }) => answers.length === 0 || wasOpen.has(id));
  const sending = await send(context, journal, input, { ...(content as Content), requests });
  if (typeof sending === "string") return { journal, messageId: sending };
  context.lists.conversationsChanged(context.caller);
  return { journal, messageId: sending.messageId, sent: sending };
}

type Content = ReturnType<typeof contentOf>;

function messageIdOf(reply: SentMessage, known: readonly { messageId: string }[]): string {
  const message = known.findLast(({ messageId }) => replyIdOf(messageId) === reply.id);
  if (message) return message.messageId;
  throw new Refusal("not_found", "The conversation has no such reply. It may have been replaced: load the chat again.");
}

/** Takes a new message as the answer to an MCP server that waits, if one does. The message then joins that turn. */
async function answerServer(
  context: RouteContext,
  journal: Journal,
  { id: messageId, text, attachments }: Content & { id: string },
): Promise<Following | undefined> {
  const { chat, thread, messageIds } = journal;
  const waiting = thread.forCaller.filter(isAskedInWords);
  const asked = waiting.find(({ kind }) => kind === "elicitation") ?? waiting[0];
  // The conversation itself takes a message as the answer to the agent's own question.
  if (!asked || messageIds.has(messageId) || waiting.some(({ kind }) => kind === "question")) return undefined;
  // A message that is posted again must not answer the server's next question.
  if ((await chat.queued()).some((each) => each.messageId === messageId)) return undefined;
  context.limiter.messages.take(context.caller);
  const answer = answerInWords(asked, text);
  if ("problem" in answer) return { journal, messageId, ...answer };
  const sent = await chat.send(text, { messageId, attachments, whenBusy: "steer" });
  await answerFromMessages(context, chat, ({ id }) => (id === asked.id ? answer : undefined));
  thread.open.delete(asked.id);
  return { journal, messageId, sent };
}

/** Starts a turn. For a request that repeats an earlier one, it gives only the id of that one's message. */
async function send(
  context: RouteContext,
  { chat, thread, exchanges, messageIds }: Journal,
  { messages, trigger, messageId: named }: ChatInput,
  { text, attachments, requests }: Content & { requests: GatewayRequest[] },
): Promise<Turn | string> {
  const { limiter, caller } = context;
  const { id } = messages.at(-1) as SentMessage;
  const known = exchanges.findLast(({ messageId, said }) => said && clientIdOf(messageId) === id);
  if (!known) {
    if (messageIds.has(id)) throw new Refusal("conflict", "That message was replaced. Load the chat again.");
    limiter.messages.take(caller);
    return sendInstead(context, { chat, open: thread.open }, { text, messageId: id, attachments, requests });
  }
  const replaces = known.messageId;
  const isRevised = replaces !== id;
  const isLast = known === exchanges.findLast(({ said }) => said);
  if (trigger === "regenerate-message") {
    // The request has no id. It is a repeat if it names a reply that is gone, or comes while the new one is written.
    const namesGoneReply = typeof named === "string" && named !== id && named !== replyIdOf(replaces);
    if (isRevised && (namesGoneReply || !known.end)) return replaces;
    // With no id, the page means its last message, so it has not seen the turns that would be replaced.
    if (!isLast && typeof named !== "string") throw new Refusal("conflict", STALE);
    limiter.messages.take(caller);
    return chat.regenerate({ replaces, messageId: editIdOf(id, replaces) });
  }
  const isEdit = named === id;
  if (hasContent(known, { text, attachments }) && (!isEdit || isLast || isRevised)) return replaces;
  if (!isEdit) throw new Refusal("conflict", "Another message has that id. To edit it, also give the id as messageId.");
  limiter.messages.take(caller);
  return chat.send(text, { messageId: editIdOf(id, replaces, hashOf(text)), attachments, replaces });
}

/** A transcript has only the size of a file, and the messages that are made from it have the file empty. */
function hasContent({ said }: Exchange, { text, attachments }: Content): boolean {
  const files = said?.attachments ?? [];
  const isSame = attachments.every(({ data }, index) => data.length === 0 || data.length === files[index]?.bytes);
  return said?.text === text && attachments.length === files.length && isSame;
}
