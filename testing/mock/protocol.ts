import type { JsonObject } from "../../core/base/json.ts";
import type { Exchange } from "./exchange.ts";
import type { QuotaMeter } from "./quota.ts";
import type { MockGuardrail, MockModelOptions, MockReplyParts, MockRequest } from "./types.ts";
import type { WireError } from "./wire.ts";

export interface Protocol {
  /** Throws a WireError to answer with an error. */
  serve(exchange: Exchange): Promise<void>;
  /** Sends the error as a response or, once a stream is open, as its last event. */
  fail(exchange: Exchange, error: WireError): void;
}

/** The state of one mock, which its protocols share. */
export interface MockState {
  options: MockModelOptions;
  guardrail: MockGuardrail;
  meter: QuotaMeter;
  accept(request: MockRequest): void;
  reply(request: MockRequest): Promise<MockReplyParts>;
}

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
