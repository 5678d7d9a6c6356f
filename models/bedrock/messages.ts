import type {
  ContentBlock,
  DocumentFormat,
  ImageBlock,
  ImageFormat,
  Message,
  ToolResultContentBlock,
} from "@aws-sdk/client-bedrock-runtime";
import { isJsonObject } from "../../core/base/json.ts";
import { MEDIA_FORMATS, mediaKind } from "../../core/define/attachment.ts";
import type { BedrockProfile } from "../../core/define/bedrock.ts";
import type { FilePart, PromptMessage, ReasoningPart, ResultPart } from "../../core/define/model.ts";
import { fileAsText, filesHeading, resultText, SEPARATOR } from "../as-text.ts";
import { WireIds, wireName } from "../wire-names.ts";
import type { BedrockSettings } from "./settings.ts";

type Replay = BedrockProfile["reasoningReplay"];

interface Wire {
  profile: BedrockProfile;
  ids: WireIds;
  documentNames: Set<string>;
  isGuarded: boolean;
}

/** A message's form depends only on the messages before it, which keeps the cached prefix stable. */
export function toMessages(messages: PromptMessage[], settings: BedrockSettings, replay: Replay): Message[] {
  const { profile, label, options } = settings;
  const isGuarded = options.guardrail !== undefined;
  const wire: Wire = { profile, ids: new WireIds(profile.shortCallIds), documentNames: new Set(), isGuarded };
  return messages.flatMap((message) => {
    if (message.role === "user") return fromUser(message, wire);
    const isOwn = message.model === label;
    const dropText = !profile.textBesideTools && message.parts.some((part) => part.type === "call");
    const content = message.parts.flatMap((part): ContentBlock[] => {
      if (part.type === "text") return dropText ? [] : [{ text: part.text.toWellFormed() }];
      if (part.type === "reasoning") return isOwn ? fromReasoning(part, replay) : [];
      return [{ toolUse: { toolUseId: wire.ids.forCall(part, isOwn), name: wireName(part.tool), input: part.input } }];
    });
    return [{ role: "assistant", content }];
  });
}

function fromUser({ parts }: PromptMessage & { role: "user" }, wire: Wire): Message[] {
  const results: ContentBlock[] = [];
  const rest: ContentBlock[] = [];
  for (const part of parts) {
    if (part.type === "text") rest.push({ text: part.text.toWellFormed() });
    else if (part.type === "file") rest.push(fromFile(part, wire));
    else {
      const inside = wire.profile.images === "results" && !part.isError ? part.files.filter(isImage) : [];
      const after = part.files.filter((file) => !inside.includes(file));
      results.push(fromResult(part, inside, wire));
      if (after.length > 0) rest.push({ text: filesHeading(wire.ids.forResult(part.id)) });
      rest.push(...after.map((file) => fromFile(file, wire)));
    }
  }
  // Bedrock refuses a document with no text beside it.
  if (rest.some((block) => block.document) && !rest.some((block) => block.text)) rest.unshift({ text: "[Attached:]" });

  // Claude refuses any document but a PDF in the message that holds results.
  const staysBeside =
    wire.profile.textBesideTools && rest.every(({ document }) => !document || document.format === "pdf");
  if (staysBeside || !results[0] || !rest[0]) return [{ role: "user", content: [...results, ...rest] }];
  return [
    { role: "user", content: results },
    { role: "assistant", content: [{ text: SEPARATOR }] },
    { role: "user", content: rest },
  ];
}

function fromResult(result: ResultPart, images: FilePart[], { profile, ids }: Wire): ContentBlock {
  const sayError = result.isError && !profile.resultStatus;
  const body: ToolResultContentBlock =
    isJsonObject(result.content) && !sayError && !hasTypeKey(result.content)
      ? { json: result.content }
      : { text: resultText({ content: result.content, isError: sayError }).toWellFormed() };
  return {
    toolResult: {
      toolUseId: ids.forResult(result.id),
      content: [body, ...images.map((file) => ({ image: toImage(file) }))],
      status: profile.resultStatus ? (result.isError ? "error" : "success") : undefined,
    },
  };
}

/** AWS reads `__type` as the name of one of its own shapes, and refuses the JSON. */
function hasTypeKey(value: unknown): boolean {
  return typeof value === "object" && value !== null && ("__type" in value || Object.values(value).some(hasTypeKey));
}

function fromReasoning({ text, opaque }: ReasoningPart, replay: Replay): ContentBlock[] {
  const { signature, redacted } = opaque ?? {};
  if (replay === "none") return [];
  if (typeof redacted === "string") return [{ reasoningContent: { redactedContent: Buffer.from(redacted, "base64") } }];
  if (replay === "plain") return /\S/.test(text) ? [{ reasoningContent: { reasoningText: { text } } }] : [];
  return typeof signature === "string" ? [{ reasoningContent: { reasoningText: { text, signature } } }] : [];
}

function fromFile(file: FilePart, { profile, documentNames, isGuarded }: Wire): ContentBlock {
  if (isImage(file) && profile.images !== "none") return { image: toImage(file) };
  // A guardrail reads a text file only if it is sent as text.
  const isInlined = !profile.documents || (isGuarded && file.mediaType.startsWith("text/"));
  if (mediaKind(file.mediaType) === "image" || isInlined || file.data.length === 0) {
    return { text: fileAsText(file) };
  }
  const legal = file.name.replace(/[^a-zA-Z0-9()[\]-]+/g, " ").slice(0, 180);
  const base = legal.trim() || "document";
  let name = base;
  for (let copy = 2; documentNames.has(name.toLowerCase()); copy++) name = `${base} (${copy})`;
  documentNames.add(name.toLowerCase());
  return { document: { name, format: MEDIA_FORMATS[file.mediaType] as DocumentFormat, source: { bytes: file.data } } };
}

function isImage(file: FilePart): boolean {
  return mediaKind(file.mediaType) === "image" && file.data.length > 0;
}

function toImage(file: FilePart): ImageBlock {
  return { format: MEDIA_FORMATS[file.mediaType] as ImageFormat, source: { bytes: file.data } };
}
