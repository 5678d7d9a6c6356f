import type { JsonObject } from "../../core/base/json.ts";
import type { Exchange } from "./exchange.ts";
import type { MockRequest } from "./types.ts";

export type Prompt = Pick<MockRequest, "system" | "tools" | "messages" | "toolChoice" | "maxTokens">;

export const BRACKETED_LINE = /^\[[^\n]*\]$/;

export function requestOf(
  exchange: Exchange,
  target: Pick<MockRequest, "protocol" | "operation" | "modelId">,
  prompt: Prompt,
): MockRequest {
  const { headers, body, bytes, signal } = exchange;
  const results = prompt.messages.at(-1)?.results ?? [];
  return { ...target, headers, body: body as JsonObject, bytes, ...prompt, ...turnOf(prompt), results, signal };
}

function turnOf({ messages }: Prompt): { text: string; step: number } {
  let step = 0;
  for (const { role, texts } of messages.toReversed()) {
    if (role === "assistant") step++;
    const text = role === "user" ? texts.findLast((block) => !BRACKETED_LINE.test(block)) : undefined;
    if (text !== undefined) return { text, step };
  }
  return { text: "", step };
}
