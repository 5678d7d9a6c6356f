import type { JsonObject } from "../../core/base/json.ts";
import { mediaKind } from "../../core/define/attachment.ts";
import type { FilePart, PromptMessage, TextPart } from "../../core/define/model.ts";
import type { OpenAIProfile } from "../../core/define/openai-compatible.ts";
import { fileAsText, filesHeading, resultText, SEPARATOR } from "../as-text.ts";
import { WireIds, wireName } from "../wire-names.ts";
import type { OpenAISettings } from "./settings.ts";

/** Gemini refuses a call with no signature, and takes this one for a call that it did not make. */
const FOREIGN_CALL = { extra_content: { google: { thought_signature: "skip_thought_signature_validator" } } };

type UserPart = (PromptMessage & { role: "user" })["parts"][number];

export function toMessages(system: string, messages: PromptMessage[], settings: OpenAISettings): JsonObject[] {
  const { profile } = settings;
  const ids = new WireIds(profile.shortCallIds);
  const opening: TextPart[] = system && !profile.systemPrompt ? [{ type: "text", text: system }] : [];
  const turns = messages.flatMap((message, index) =>
    message.role === "user"
      ? fromUser(index === 0 ? [...opening, ...message.parts] : message.parts, ids, profile)
      : [fromAssistant(message, ids, settings)],
  );
  if (profile.reasoningReplay === "all") fillReasoning(turns);
  return system && profile.systemPrompt ? [{ role: "system", content: system.toWellFormed() }, ...turns] : turns;
}

function fromAssistant(
  { model, parts }: PromptMessage & { role: "assistant" },
  ids: WireIds,
  { id, label, profile }: OpenAISettings,
): JsonObject {
  const isOwn = model === label;
  const content = parts.flatMap((part) => (part.type === "text" ? [part.text.toWellFormed()] : [])).join("\n\n");
  const calls = parts.filter((part) => part.type === "call");
  const message: JsonObject = { role: "assistant", content: content || (profile.emptyContent ? "" : null) };
  if (calls.length > 0) {
    const isSigned = isOwn && calls.some((call) => call.opaque);
    message.tool_calls = calls.map((call) => ({
      id: ids.forCall(call, isOwn),
      type: "function",
      function: { name: wireName(call.tool), arguments: JSON.stringify(call.input) },
      ...(isSigned ? call.opaque : /gemini/i.test(id) && FOREIGN_CALL),
    }));
  }
  for (const part of isOwn ? parts : []) {
    if (part.type !== "reasoning") continue;
    const { field, details } = part.opaque ?? {};
    if (details) message.reasoning_details = details;
    // Most servers that want plain reasoning back want it only while its calls are being answered.
    else if (typeof field === "string" && (calls.length > 0 || profile.reasoningReplay === "all")) {
      message[field] = part.text;
    }
  }
  return message;
}

/** A message may have no reasoning, such as another model's. It gets a space, since an empty string can be refused too. */
function fillReasoning(messages: JsonObject[]): void {
  const field = messages.some((message) => message.reasoning) ? "reasoning" : "reasoning_content";
  for (const message of messages) if (message.role === "assistant") message[field] ??= " ";
}

/** A tool message holds text alone, so the files of results follow in the user's. */
function fromUser(parts: UserPart[], ids: WireIds, profile: OpenAIProfile): JsonObject[] {
  const messages: JsonObject[] = [];
  const pieces: (string | JsonObject)[] = [];
  for (const part of parts) {
    if (part.type === "text") pieces.push(part.text.toWellFormed());
    else if (part.type === "file") pieces.push(fromFile(part, profile));
    else {
      const id = ids.forResult(part.id);
      messages.push({ role: "tool", tool_call_id: id, content: resultText(part).toWellFormed() });
      if (part.files.length > 0) pieces.push(filesHeading(id), ...part.files.map((file) => fromFile(file, profile)));
    }
  }
  if (pieces.length === 0) return messages;
  if (messages.length > 0 && !profile.textAfterResults) messages.push({ role: "assistant", content: SEPARATOR });
  // Many chat templates take only a string.
  const content = pieces.every((piece) => typeof piece === "string")
    ? pieces.join("\n\n")
    : pieces.map((piece) => (typeof piece === "string" ? { type: "text", text: piece } : piece));
  return [...messages, { role: "user", content }];
}

function fromFile(file: FilePart, profile: OpenAIProfile): string | JsonObject {
  const { data, mediaType, name } = file;
  const isImage = mediaKind(mediaType) === "image";
  const isTaken = isImage ? profile.images : mediaType === "application/pdf" && profile.documents;
  if (!isTaken || data.length === 0) return fileAsText(file);
  const url = `data:${mediaType};base64,${Buffer.from(data.buffer, data.byteOffset, data.length).toString("base64")}`;
  return isImage
    ? { type: "image_url", image_url: { url } }
    : { type: "file", file: { filename: name, file_data: url } };
}
