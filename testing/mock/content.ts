import { randomBytes } from "node:crypto";
import type { MockCall, MockReasoning, MockReplyParts } from "./types.ts";

/** What an image or another binary file counts for, whatever its size. */
export const FILE_TOKENS = 1500;
const MOST_FRAGMENTS = 32;

export function tokensOf(text: string): number {
  return Math.ceil(Buffer.byteLength(text) / 4);
}

export function outputTokensOf(reply: MockReplyParts, text: string): number {
  const thoughts = reasoningOf(reply).map((part) => (typeof part === "string" ? part : part.redacted));
  const calls = (reply.calls ?? []).map((call) => call.tool + argumentsOf(call));
  return tokensOf([...thoughts, text, ...calls].join(""));
}

export function reasoningOf({ reasoning = [] }: MockReplyParts): MockReasoning[] {
  return [reasoning].flat();
}

export function argumentsOf(call: MockCall): string {
  return call.arguments ?? JSON.stringify(call.input === undefined ? {} : call.input);
}

/** The reply's text, once its stream has ended or the client has gone. */
export async function wholeText(reply: MockReplyParts, signal: AbortSignal): Promise<string | undefined> {
  let { text } = reply;
  for await (const piece of reply.stream ?? []) {
    if (signal.aborted) break;
    text = (text ?? "") + piece;
  }
  return text;
}

/** Cuts text with no regard for words or JSON tokens, as a model does, but never inside a character. */
export function fragmentsOf(text: string): string[] {
  const size = Math.max(7, Math.ceil(text.length / MOST_FRAGMENTS));
  const fragments: string[] = [];
  let start = 0;
  do {
    const end = start + size + ((text.codePointAt(start + size - 1) ?? 0) > 0xffff ? 1 : 0);
    fragments.push(text.slice(start, end));
    start = end;
  } while (start < text.length);
  return fragments;
}

export function newId(prefix: string): string {
  return prefix + randomBytes(11).toString("hex");
}
