import type { Generate, Generation } from "../core/define/model.ts";
import { Catalogue } from "./prompted/parser/catalogue.ts";
import { Scanner } from "./prompted/parser/scanner.ts";

const [OPEN, CLOSE] = ["<think>", "</think>"];

/**
 * Moves reasoning out of a reply's first text, where a server with no reasoning parser leaves it. If the chat template
 * opened the block itself, only `</think>` shows that it was one, so this cannot be done while the reply streams.
 */
export function withoutLeakedReasoning(generate: Generate): Generate {
  return async (prompt, context) => {
    const generation = await generate(prompt, context);
    return generation.stop === "blocked" ? generation : { ...generation, parts: withReasoningApart(generation.parts) };
  };
}

function withReasoningApart(parts: Generation["parts"]): Generation["parts"] {
  const first = parts.find((part) => part.type === "text");
  const split = first && splitReasoning(first.text);
  if (!split) return parts;
  // A model whose reasoning came apart from its text is only quoting the tag.
  if (split.reasoning && parts.some((part) => part.type === "reasoning")) return parts;
  const pieces = (["reasoning", "text"] as const).map((type) => ({ type, text: split[type] }));
  return parts.flatMap((part): Generation["parts"] => (part === first ? pieces.filter(({ text }) => text) : [part]));
}

/** Undefined unless the text starts with reasoning that `</think>` ends. */
export function splitReasoning(text: string): { reasoning: string; text: string } | undefined {
  if (!text.includes(CLOSE)) return undefined;
  const isOpened = text.trimStart().startsWith(OPEN);
  const end = isOpened ? text.indexOf(CLOSE) + CLOSE.length : unopenedEnd(text);
  if (end === undefined) return undefined;
  const reasoning = text.slice(isOpened ? text.indexOf(OPEN) + OPEN.length : 0, end - CLOSE.length);
  return { reasoning: reasoning.trim(), text: text.slice(end).trimStart() };
}

/** The scanner passes over a tag in code, in quotes or in the middle of a sentence. */
function unopenedEnd(text: string): number | undefined {
  const scanner = new Scanner(new Catalogue({ tools: [] }));
  let read = "";
  for (const segment of [...scanner.push(text), ...scanner.end()]) {
    read += segment.text;
    if (segment.kind === "late_think_end") return read.includes(OPEN) || endsInString(read) ? undefined : read.length;
  }
  return undefined;
}

/** Whether the text ends inside a JSON string, as it does where a structured answer quotes the tag. */
function endsInString(text: string): boolean {
  const line = text.slice(text.lastIndexOf("\n") + 1);
  return line.replace(/\\./g, "").split('"').length % 2 === 0;
}
