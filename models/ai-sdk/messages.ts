import { mediaKind } from "../../core/define/attachment.ts";
import type { FilePart, PromptMessage, ResultPart } from "../../core/define/model.ts";
import { fileAsText, filesHeading, resultText, SEPARATOR } from "../as-text.ts";
import { WireIds, wireName } from "../wire-names.ts";
import type { AiSdkSettings, ProviderOptions } from "./settings.ts";

/** A message of the AI SDK's language model specification. */
export interface SdkMessage {
  role: "system" | "user" | "assistant" | "tool";
  content: string | object[];
  providerOptions?: ProviderOptions;
}

/** Gemini 3 refuses a call with no signature, and takes this one for a call that it did not make. */
const FOREIGN_CALL = { google: { thoughtSignature: "skip_thought_signature_validator" } };

export function toMessages(messages: PromptMessage[], settings: AiSdkSettings): SdkMessage[] {
  const ids = new WireIds(settings.profile.shortCallIds);
  const calls = messages.flatMap(({ parts }) => parts.filter((part) => part.type === "call"));
  const names = new Map(calls.map(({ id, tool }) => [id, wireName(tool)]));
  return messages.flatMap((message) =>
    message.role === "user" ? fromUser(message, { ids, names }, settings) : fromAssistant(message, ids, settings),
  );
}

export function textPart(text: string): { type: "text"; text: string } {
  return { type: "text", text: text.toWellFormed() };
}

/** Reasoning and provider metadata go back only to the model that made them. */
function fromAssistant(
  { model, parts }: PromptMessage & { role: "assistant" },
  ids: WireIds,
  { label }: AiSdkSettings,
): SdkMessage {
  const isOwn = model === label;
  const isSigned = isOwn && parts.some((part) => part.type === "call" && part.opaque);
  const unsigned = !isSigned && /gemini-[3-9]/i.test(label) ? FOREIGN_CALL : undefined;
  const content = parts.flatMap((part): object[] => {
    const providerOptions = isOwn ? part.opaque : undefined;
    if (part.type === "text") return [{ ...textPart(part.text), providerOptions }];
    if (part.type === "reasoning") return isOwn ? [{ type: "reasoning", text: part.text, providerOptions }] : [];
    const call = { toolCallId: ids.forCall(part, isOwn), toolName: wireName(part.tool), input: part.input };
    return [{ type: "tool-call", ...call, providerOptions: providerOptions ?? unsigned }];
  });
  return { role: "assistant", content };
}

/** Some providers would print a result's files as base64 text, so the files follow in the user's message. */
function fromUser(
  { parts }: PromptMessage & { role: "user" },
  { ids, names }: { ids: WireIds; names: Map<string, string> },
  settings: AiSdkSettings,
): SdkMessage[] {
  const results: object[] = [];
  const rest: object[] = [];
  for (const part of parts) {
    if (part.type === "text") rest.push(textPart(part.text));
    else if (part.type === "file") rest.push(fromFile(part, settings));
    else {
      const toolCallId = ids.forResult(part.id);
      results.push({ type: "tool-result", toolCallId, toolName: names.get(part.id), output: outputOf(part) });
      if (part.files.length > 0) rest.push(textPart(filesHeading(toolCallId)));
      rest.push(...part.files.map((file) => fromFile(file, settings)));
    }
  }
  const isApart = results.length > 0 && rest.length > 0 && !settings.profile.textAfterResults;
  const messages = [
    { role: "tool", content: results },
    { role: "assistant", content: isApart ? [textPart(SEPARATOR)] : [] },
    { role: "user", content: rest },
  ] satisfies SdkMessage[];
  return messages.filter(({ content }) => content.length > 0);
}

/** Most providers have no flag for a failed call, so its text says so too. */
export function outputOf(result: ResultPart): { type: string; value: unknown } {
  if (!result.isError && typeof result.content !== "string") return { type: "json", value: result.content };
  return { type: result.isError ? "error-text" : "text", value: resultText(result).toWellFormed() };
}

function fromFile(file: FilePart, { profile, source }: AiSdkSettings): object {
  const { data, mediaType, name } = file;
  const isImage = mediaKind(mediaType) === "image";
  const isTaken = isImage ? profile.images : mediaType === "application/pdf" && profile.documents;
  if (!isTaken || data.length === 0) return textPart(fileAsText(file));
  const base64 = Buffer.from(data.buffer, data.byteOffset, data.length).toString("base64");
  const isTagged = typeof source !== "string" && source.specificationVersion === "v4";
  return { type: "file", mediaType, filename: name, data: isTagged ? { type: "data", data: base64 } : base64 };
}
