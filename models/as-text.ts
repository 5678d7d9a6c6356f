// What a provider cannot take in its own form is put to the model in words.
import { isUtf8 } from "node:buffer";
import { getBOMEncoding, legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import type { JsonObject } from "../core/base/json.ts";
import { formatBytes } from "../core/base/text.ts";
import type { FilePart, Prompt, PromptMessage, ResultPart, TextPart } from "../core/define/model.ts";
import { wireName } from "./wire-names.ts";

/** The assistant's turn between tool results and a user's text, for models that refuse the two together. */
export const SEPARATOR = "I have the tool results.";

/**
 * A prompt that allows no calls, with its earlier calls and results rewritten as text. Providers refuse tool history
 * without tools, and Bedrock has no way to offer tools and forbid them.
 */
export function withoutUnusableTools(prompt: Prompt): Prompt {
  if (prompt.tools.length > 0 && prompt.toolChoice !== "none") return prompt;
  const hasCalls = prompt.messages.some(({ parts }) => parts.some((part) => part.type === "call"));
  if (!hasCalls) return { ...prompt, tools: [], toolChoice: "auto" };
  return { ...prompt, tools: [], toolChoice: "none", messages: prompt.messages.map(callsAsText) };
}

/** A message with its calls or results as text, and no reasoning. */
export function callsAsText(message: PromptMessage): PromptMessage {
  if (message.role === "user") {
    const parts = message.parts.flatMap((part) =>
      part.type === "result" ? [resultAsText(part), ...part.files] : [part],
    );
    return { role: "user", parts };
  }
  // A signature holds only for the turn as the model wrote it.
  const parts = message.parts
    .filter((part) => part.type !== "reasoning")
    .map((part) =>
      part.type === "call" ? text(`[Call ${part.id}: ${part.tool} with ${JSON.stringify(part.input)}]`) : part,
    );
  return { ...message, parts };
}

/** As JSON on one line, so that a result's own text cannot pass for the user's. */
function resultAsText({ id, isError, content }: ResultPart): TextPart {
  return text(`[Call ${id} ${isError ? "failed" : "returned"}: ${JSON.stringify(content)}]`);
}

export function filesHeading(callId: string): string {
  return `[Files from call ${callId}:]`;
}

export function toolChoiceInstruction(choice: Prompt["toolChoice"]): string {
  if (choice === "auto") return "";
  if (choice === "none") return "No tool can be called now. Reply with what you already know.";
  return `In this reply you must call ${choice === "required" ? "at least one tool" : `the tool ${wireName(choice.tool)}`}.`;
}

export function outputInstruction(schema: JsonObject | undefined): string {
  if (!schema) return "";
  return `Your final answer must be one JSON value, with no other text and no code fence, that matches this JSON Schema:\n${JSON.stringify(schema)}`;
}

/** For a provider that has no flag for a failed call. */
export function resultText(result: Pick<ResultPart, "content" | "isError">): string {
  const body = typeof result.content === "string" ? result.content : JSON.stringify(result.content);
  return result.isError ? `Error: ${body}` : body;
}

/** The content of a text file, and for any other a note that says what is missing. */
export function fileAsText(file: FilePart): string {
  const title = `File ${JSON.stringify(file.name)} (${file.mediaType}, ${formatBytes(file.data.length)})`;
  if (file.data.length === 0) return `[${title} is empty.]`;
  if (!file.mediaType.startsWith("text/")) return `[${title} was left out: this model cannot read it.]`;
  // A byte order mark overrules the encoding that is named here.
  const isKnown = isUtf8(file.data) || getBOMEncoding(file.data) !== null;
  const content = legacyHookDecode(file.data, isKnown ? "utf-8" : "windows-1252");
  const caveat = isKnown ? "" : " is not UTF-8. It is read as Windows-1252, so characters outside ASCII may be wrong.";
  return `[${title}${caveat}]\n${content}\n[End of file]`;
}

function text(content: string): TextPart {
  return { type: "text", text: content };
}
