// The shapes that every protocol shares: ids, events, requests, their answers and refusals.

import { z } from "zod";
import type { Json } from "../core/base/json.ts";
import { REQUEST_KIND_NAMES } from "../core/journal/request.ts";

export type GatewayEvent = z.infer<typeof eventSchema>;
export type EventOf<Type> = Extract<GatewayEvent, { type: Type }>;
export type GatewayRequest = z.infer<typeof requestSchema>;
export type RequestAnswer = z.infer<typeof answerSchema>;
export type Problem = z.infer<typeof problemSchema>;

/** Any JSON. A body has been through `JSON.parse` already, so there is nothing to check. */
export const json = z.unknown() as z.ZodType<Json>;

const text = z.string();
const step = z.int();
const call = { callId: text, tool: text };
const parentCallId = text
  .optional()
  .describe("Set if a script made the call: the id of the call that runs the script.");
const status = text.describe("ok, error, invalid, denied, cancelled or unknown.");
const error = z.object({ kind: text, message: text }).optional();
const failedAttempt = { attempt: z.int(), error: text };
export const attachments = z.array(z.object({ name: text, mediaType: text, bytes: z.int() }));
export const cut = z.literal(true).optional().describe("The turn was stopped while the model wrote this text.");
export const usage = z.object({
  inputTokens: z.number(),
  outputTokens: z.number(),
  cacheReadTokens: z.number(),
  cacheWriteTokens: z.number(),
  cost: z.number().optional(),
  estimated: z.literal(true).optional().describe("Some of it is estimated, as for an attempt that broke off."),
});

export const requestSchema = z.object({
  id: text,
  kind: z.enum(REQUEST_KIND_NAMES),
  agent: text.optional().describe("The sub-agent that asks."),
  ...call,
  input: json,
  reason: text.optional(),
  url: text.optional().describe("A link for the conversation's owner to open. Nobody else is shown it."),
  startedAt: text.optional().describe("With `unknown`: when the call began, in ISO 8601."),
  idempotencyKey: text.optional().describe("With `unknown`, for operators: the key that the tool was given."),
  once: z.literal(true).optional().describe("With `browser`: only one page may run the call."),
  expiresAt: text.describe("In the year 9999 if it never expires."),
  verdicts: z.array(z.enum(["approved", "denied", "settled", "resolved"])).describe("Those that you may give."),
});

export const decision = {
  verdict: z.enum(["approved", "denied", "settled", "resolved", "expired", "cancelled"]),
  by: text,
  reason: text.optional(),
  input: json.optional(),
  happened: z.boolean().optional(),
};

const undoneCall = { ...call, input: json.optional() };
const notUndoneCall = {
  ...undoneCall,
  reason: text.describe("no_undo, outcome_unknown, running, undo_failed or undo_unknown."),
};
export const undoReportSchema = z.object({
  undone: z.array(z.object(undoneCall)),
  notUndone: z.array(z.object(notUndoneCall)),
});
export const wakeupSchema = z.object({ id: text, at: text, message: text, callId: text });

const turn = text.describe("The id of the message that started the turn.");
const durable = <Type extends string, Shape extends z.ZodRawShape>(type: Type, shape: Shape) =>
  z.object({ type: z.literal(type), turn, cursor: text, at: text, ...shape });
const live = <Type extends string, Shape extends z.ZodRawShape>(type: Type, shape: Shape) =>
  z.object({ type: z.literal(type), turn, ...shape });

/** The events that leave the gateway. A type or a field that is not listed here never reaches a caller. */
export const eventSchema = z.discriminatedUnion("type", [
  durable("turn_started", {
    messageId: text,
    text,
    attachments,
    sentAt: text.optional().describe("When the conversation took the message, which may have queued since."),
    automatic: z
      .literal(true)
      .optional()
      .describe("No user wrote the text: a wake-up is due, or a background call has ended."),
    withdrawn: z.literal(true).optional().describe("The message was taken back before any model saw it."),
  }),
  durable("turn_steered", {
    messageId: text,
    text,
    attachments,
    answers: text.optional().describe("The id of the question that the message answered."),
  }),
  durable("handed_off", { from: text, to: text, cause: text, reason: text.optional() }),
  durable("model_replied", { step, model: text.optional(), text, reasoning: text, usage, cut }),
  durable("model_retrying", {
    step,
    model: text.optional(),
    ...failedAttempt,
    usage: usage.optional(),
    nextModel: text.optional(),
    retryAt: text.describe("When the next attempt is due, in ISO 8601."),
  }),
  durable("model_queued", { step }),
  durable("call_started", { ...call, parentCallId, input: json }),
  durable("call_backgrounded", call),
  durable("call_finished", {
    ...call,
    parentCallId,
    status,
    result: json.optional(),
    error,
    input: json.optional().describe("The arguments that it ran with, if they are not the ones proposed."),
    // The repairs that were made to the model's arguments. The name is part of the API.
    mends: z.array(text).optional(),
    failures: z.array(z.object(failedAttempt)).optional(),
    cached: z.literal(true).optional(),
    fallback: z.literal(true).optional(),
    attachments,
  }),
  durable("call_resolved", { ...call, result: json, attachments: attachments.optional() }),
  durable("call_undone", undoneCall),
  durable("call_not_undone", notUndoneCall),
  durable("wakeup_set", { wakeup: wakeupSchema }),
  durable("wakeup_cancelled", { wakeup: wakeupSchema }),
  durable("hook_called", { hook: text, ...call, input: json, status, error }),
  durable("warning", { message: text }),
  durable("request_opened", { request: requestSchema }),
  durable("request_answered", { requestId: text, ...decision }),
  durable("compacted", { method: text, summary: text.optional() }),
  durable("turns_replaced", { messageId: text.describe("It and all that followed it have left the conversation.") }),
  durable("turn_retried", {}),
  durable("turn_ended", { steps: z.int(), usage, error: z.object({ reason: text, message: text }).optional() }),
  durable("gap", { entries: z.int() }),
  live("text_delta", { step, text }),
  live("reasoning_delta", { step, text }),
  live("text_reset", { step }),
  live("call_progress", { ...call, text }),
  live("call_retrying", { ...call, ...failedAttempt }),
]);

export const conversationId = z
  .string()
  .regex(/^[\w:@-][\w.:@-]{0,99}$/, "expected 1 to 100 letters, digits or _ . : @ -, with no dot first")
  .describe("Your own id for the conversation. Two users may choose the same one.");

const reason = z.string().max(2000).optional();

export const answerSchema = z.discriminatedUnion("verdict", [
  z.strictObject({
    verdict: z.literal("approved"),
    reason,
    input: json.optional().describe("Replaces the arguments."),
  }),
  z.strictObject({
    verdict: z.literal("denied"),
    reason,
    forNow: z.boolean().optional().describe("Only puts a sign-in off."),
  }),
  z.strictObject({ verdict: z.literal("settled"), reason, happened: z.boolean(), result: json.optional() }),
  z.strictObject({ verdict: z.literal("resolved"), reason, result: json }),
]);

/** A refusal's `error`, and the data of a stream's last event, which is named `end`. */
const problemSchema = z.object({
  code: z.string(),
  message: z.string(),
  messageId: z.string().optional().describe("With `unconfirmed`: send the message again under this id."),
});

export const refusalSchema = z.object({ error: problemSchema });
