// The part of AG-UI 1.0 that the gateway reads and writes.

import type { AGUIEventOf, EventType, TokenUsage } from "@ag-ui/core";
import { z } from "zod";
import { type Attachment, attachment } from "../../client/index.ts";
import { COUNTS } from "../../core/base/sizes.ts";
import { listOf } from "../../core/checks/input-schemas.ts";
import { MEDIA_FORMATS, type MediaType } from "../../core/define/attachment.ts";
import type { Usage } from "../../core/journal/usage.ts";
import { checked } from "../route.ts";
import { conversationId, json } from "../schemas.ts";

export type RunInput = z.infer<typeof runInputSchema>;
export type SentMessage = RunInput["messages"][number];
/** AG-UI's events with plain strings as their types, since its enum would make @ag-ui/core a runtime dependency. */
export type AgUiEvent = { [Type in EventType]: Omit<AGUIEventOf<Type>, "type"> & { type: `${Type}` } }[EventType];

export const runInputSchema = z
  .object({
    threadId: conversationId,
    runId: z.string().max(200),
    messages: listOf(
      z.object({
        id: z.string(),
        role: z.string(),
        content: json.optional(),
        toolCalls: z.array(json).optional(),
        toolCallId: z.string().optional(),
        error: z.string().nullish(),
      }),
      COUNTS.listItems,
    ).describe(
      "The last user message is sent, with its id as the idempotency key. It replaces the turns that the list lacks.",
    ),
    state: json.optional().describe("Send back its `outlast`, in which the gateway records what you have been sent."),
    forwardedProps: json.optional().describe("With `{ regenerate: true }`, the last message is answered again."),
    resume: listOf(
      z.object({ interruptId: z.string(), status: z.enum(["resolved", "cancelled"]), payload: json.optional() }),
      COUNTS.callsInReply,
    ).optional(),
  })
  .describe("AG-UI's RunAgentInput. Its tools and context are not read.");

export const agUiEventSchema = z.looseObject({ type: z.string() }).describe("An AG-UI event.");

export const approvalSchema = z.object({
  approved: z.boolean(),
  reason: z.string().max(2000).optional(),
  editedArgs: z.record(z.string(), json).optional().describe("Replaces all of the arguments."),
});

const partsSchema = listOf(
  z.discriminatedUnion("type", [
    z.object({ type: z.literal("text"), text: z.string() }),
    z.object({
      type: z.enum(["image", "document"]),
      source: z.object({
        type: z.literal("data", "expected a file's bytes, since the gateway fetches nothing"),
        value: z.base64(),
        mimeType: z.enum(Object.keys(MEDIA_FORMATS) as MediaType[]),
      }),
    }),
  ]),
  COUNTS.listItems,
);

export function contentOf({ content }: SentMessage): { text: string; attachments: Attachment[] } {
  if (typeof content === "string") return { text: content, attachments: [] };
  const parts = checked(partsSchema, content, "message.content");
  const files = parts.flatMap((part) => (part.type === "text" ? [] : part.source));
  return {
    text: parts.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n"),
    attachments: files.map(({ value, mimeType }) =>
      attachment({ data: Buffer.from(value, "base64"), mediaType: mimeType }),
    ),
  };
}

/** AG-UI counts cached tokens as a part of the input. */
export function usageOf({ inputTokens, outputTokens, cacheReadTokens, cacheWriteTokens }: Usage): TokenUsage[] {
  const input = inputTokens + cacheReadTokens + cacheWriteTokens;
  const cache = { cachedInputTokens: cacheReadTokens, cacheWriteInputTokens: cacheWriteTokens };
  return [{ inputTokens: input, outputTokens, totalTokens: input + outputTokens, ...cache }];
}
