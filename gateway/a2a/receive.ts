// What a client's message does: it starts a task, or answers what a task asks.
import { type Message, type Part, Role, type SendMessageRequest } from "@a2a-js/sdk";
import {
  ContentTypeNotSupportedError,
  PushNotificationNotSupportedError,
  RequestMalformedError,
  UnsupportedOperationError,
} from "@a2a-js/sdk/errors";
import { z } from "zod";
import { type Attachment, attachment } from "../../client/index.ts";
import { isJsonObject, type JsonObject } from "../../core/base/json.ts";
import { MEDIA_FORMATS, type MediaType } from "../../core/define/attachment.ts";
import { messageId as messageIdSchema } from "../http/schemas.ts";
import { checked } from "../route.ts";
import { answerSchema, conversationId, type GatewayRequest, type RequestAnswer } from "../schemas.ts";
import type { Task } from "../tasks/task.ts";
import { type AgentContext, readTask, startTask, type TaskMessage } from "../tasks/tasks.ts";
import { askedIn } from "./shapes.ts";

/** Only a reply that is one of these words and nothing else decides, so "yes, but only half" approves nothing. */
const YES = /^\s*(approve|approved|yes)[.!]?\s*$/i;
const NO = /^\s*(deny|denied|reject|no)[.!]?\s*$/i;

const approvalSchema = z.strictObject({ approved: z.boolean(), reason: z.string().optional() });

export async function receive(context: AgentContext, { message, configuration }: SendMessageRequest): Promise<Task> {
  if (message?.role !== Role.ROLE_USER) throw new RequestMalformedError("Send a message whose role is the user's.");
  if (configuration?.taskPushNotificationConfig) throw new PushNotificationNotSupportedError();
  const sent: TaskMessage = {
    messageId: checked(messageIdSchema, message.messageId, "message.messageId"),
    conversation: checked(conversationId.optional(), message.contextId || undefined, "message.contextId"),
    text: message.parts.flatMap(textIn).join("\n"),
    attachments: message.parts.flatMap(fileIn),
  };
  if (!message.taskId) return startTask(context, sent);

  const task = await readTask(context, message.taskId);
  const { conversation, state } = task;
  if ((sent.conversation ?? conversation) !== conversation)
    throw new RequestMalformedError("That task belongs to another context.");
  // The turn may have opened another request since, which a repeat must not answer.
  if (state.replyIds.has(sent.messageId)) return task;
  const data = dataIn(message);
  const request =
    data?.requestId === undefined ? askedIn(state) : state.requests.find(({ id }) => id === data.requestId);
  if (!request && !state.end && data?.requestId !== undefined)
    throw new RequestMalformedError("The task has no such open request. Get the task again.");
  if (!request) {
    const stands = state.end ? "has ended" : "asks for nothing now";
    throw new UnsupportedOperationError(`The task ${stands}. To start the next one, send the contextId and no taskId.`);
  }
  // Any message answers a question, and the turn's first request cannot be mistaken for an earlier one.
  const isMeant =
    data?.requestId !== undefined ||
    (request.kind === "question" && request.id === state.firstRequestId) ||
    context.shownRequests.isMeant(task, { replyId: sent.messageId, requestId: request.id });
  // The status then shows the request, and the next reply can answer it.
  if (!isMeant) return task;
  const isDecision = data !== undefined && ("verdict" in data || request.kind !== "question");
  if (request.kind === "question" && !isDecision) return startTask(context, { ...sent, conversation });
  const answer = data ? answerInData(data, request) : answerInWords(sent.text, request);
  context.limiter.messages.take(context.caller);
  if (answer) await task.answer(({ id }) => (id === request.id ? answer : undefined), sent.messageId);
  return task;
}

function answerInWords(text: string, { kind }: GatewayRequest): RequestAnswer | undefined {
  if (NO.test(text)) return { verdict: "denied" };
  return kind === "approval" && YES.test(text) ? { verdict: "approved" } : undefined;
}

function answerInData({ requestId: _, ...data }: JsonObject, { kind }: GatewayRequest): RequestAnswer {
  if ("verdict" in data || kind !== "approval") return checked(answerSchema, data, "message.parts.data");
  const { approved, reason } = checked(approvalSchema, data, "message.parts.data");
  return { verdict: approved ? "approved" : "denied", reason };
}

function dataIn({ parts }: Message): JsonObject | undefined {
  return parts.map(({ content }) => (content?.$case === "data" ? content.value : undefined)).find(isJsonObject);
}

function textIn({ content }: Part): string[] {
  if (!content) throw new RequestMalformedError("A part needs text, data or a file.");
  if (content.$case === "data") return [JSON.stringify(content.value)];
  return content.$case === "text" ? [content.value] : [];
}

function fileIn({ content, mediaType: given, filename }: Part): Attachment[] {
  if (content?.$case === "url")
    throw new ContentTypeNotSupportedError("Send the file's bytes, since the gateway fetches nothing.");
  if (content?.$case !== "raw") return [];
  const named = given.split(";")[0]?.trim().toLowerCase() ?? "";
  const mediaType = named === "application/json" ? "text/plain" : named;
  if (!Object.hasOwn(MEDIA_FORMATS, mediaType))
    throw new ContentTypeNotSupportedError("A file's mediaType must be one of the card's defaultInputModes.");
  return [attachment({ data: content.value, mediaType: mediaType as MediaType, name: filename || undefined })];
}
