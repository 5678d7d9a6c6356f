// The part of the AI SDK's UI message protocol that the gateway reads and writes, in versions 6 and 7.
import { z } from "zod";
import { type Attachment, attachment, type Request } from "../../client/index.ts";
import { COUNTS } from "../../core/base/sizes.ts";
import { listOf } from "../../core/checks/input-schemas.ts";
import { MEDIA_FORMATS, type MediaType } from "../../core/define/attachment.ts";
import { shownCallIdOf } from "../../core/views/shown-call.ts";
import { checked } from "../route.ts";
import { conversationId, json, type RequestAnswer } from "../schemas.ts";
import { originalIdOf } from "./ahead.ts";

export type ChatInput = z.infer<typeof chatInputSchema>;
export type SentMessage = ChatInput["messages"][number];
export type SentPart = z.infer<typeof sentPartSchema>;
export type Chunk = z.infer<typeof chunkSchema>;

const messageSchema = z.object({ id: z.string(), role: z.string(), parts: z.array(json) });

export const chatInputSchema = z
  .object({
    id: conversationId,
    messages: listOf(messageSchema, COUNTS.listItems).describe(
      "The last is sent, if it is a user's. The last reply may hold answers to open requests. No other is read.",
    ),
    trigger: z.enum(["submit-message", "regenerate-message"]).default("submit-message"),
    messageId: z.string().nullish().describe("The message to edit, or the reply to go on with or to regenerate."),
  })
  .describe("What the AI SDK's DefaultChatTransport posts.");

export const chunkSchema = z.looseObject({ type: z.string() }).describe("A chunk of a UI message stream.");

export const uiMessagesSchema = z.array(messageSchema).describe("The AI SDK's UIMessage.");

export const sdkQuery = z.object({
  sdk: z
    .enum(["6", "7"])
    .default("6")
    .describe("With 7, text streams in text parts. Otherwise a step's text is in `metadata.draft` until it is final."),
});

const sentPartSchema = z.object({
  type: z.string(),
  toolCallId: z.string().optional(),
  state: z.string().optional(),
  providerExecuted: z.boolean().optional(),
  output: json.optional(),
  errorText: z.string().optional(),
  approval: z.object({ id: z.string(), approved: z.boolean().optional(), reason: z.string().optional() }).optional(),
});

const sentPartsSchema = listOf(sentPartSchema, COUNTS.listItems);

const DATA_URL = /^data:[^,]*;base64,/;

const textSchema = z.object({ text: z.string() });

const fileSchema = z.object({
  mediaType: z.enum(Object.keys(MEDIA_FORMATS) as MediaType[]),
  filename: z.string().optional(),
  url: z
    .string()
    .regex(DATA_URL, "expected a base64 data URL, since the gateway fetches nothing")
    .transform((url) => url.replace(DATA_URL, ""))
    .pipe(z.base64()),
});

export function partsOf(message: SentMessage | undefined): SentPart[] {
  return checked(sentPartsSchema, message?.parts ?? [], "message.parts");
}

/** A user's text and files. Any other part is the app's own, and the model does not read it. */
export function contentOf(message: SentMessage): { text: string; attachments: Attachment[] } {
  const types = partsOf(message).map(({ type }) => type);
  const all = <T>(type: string, schema: z.ZodType<T>): T[] =>
    message.parts.flatMap((part, index) =>
      types[index] === type ? [checked(schema, part, `message.parts[${index}]`)] : [],
    );
  const texts = all("text", textSchema).map(({ text }) => text);
  return {
    text: texts.join("\n").toWellFormed(),
    attachments: all("file", fileSchema).map(({ mediaType, filename: name, url }) =>
      attachment({ data: Buffer.from(url, "base64"), mediaType, name }),
    ),
  };
}

/** Whether the user or their browser has put an answer in the part, which the journal may not have yet. */
export function holdsAnswer({ state, providerExecuted }: SentPart): boolean {
  if (state === "approval-responded") return true;
  return !providerExecuted && (state === "output-available" || state === "output-error");
}

/** The answer to a request in one of these parts. An approval counts only for the request whose id it has. */
export function answerIn(parts: readonly SentPart[], request: Request): RequestAnswer | undefined {
  const part = parts.findLast(({ toolCallId }) => originalIdOf(toolCallId) === shownCallIdOf(request));
  const approval = part?.state === "approval-responded" ? part.approval : undefined;
  if (request.kind === "approval" && approval && originalIdOf(approval.id) === request.id) {
    return { verdict: approval.approved === true ? "approved" : "denied", reason: approval.reason };
  }
  if (request.kind !== "browser") return undefined;
  if (part?.state === "output-error") return { verdict: "denied", reason: part.errorText };
  return part?.state === "output-available" ? { verdict: "resolved", result: part.output ?? null } : undefined;
}
