import { argumentsOf, newId, outputTokensOf, reasoningOf } from "../content.ts";
import { jsonOrText } from "../exchange.ts";
import { seal } from "../signatures.ts";
import type { MockReplyParts } from "../types.ts";
import { WireError } from "../wire-error.ts";
import type { Flavour } from "./flavours.ts";
import type { Chat } from "./shape.ts";

export interface Answer {
  reply: MockReplyParts;
  chat: Chat;
  flavour: Flavour;
  inputTokens: number;
}

export interface WireCall {
  id: string;
  type: "function";
  function: { name: string; arguments: unknown };
  extra_content?: object;
}

const ONLY = { position: 0, count: 1 };

export function envelopeOf({ chat }: Answer, object: string): object {
  return { id: newId("chatcmpl-"), object, created: Math.floor(Date.now() / 1000), model: chat.model };
}

export function thoughtOf({ reply }: Answer): string {
  return reasoningOf(reply)
    .filter((part) => typeof part === "string")
    .join("");
}

/** The fields that carry some reasoning in a message or a delta. */
export function thoughtFields(
  text: string,
  { reasoning }: Flavour,
): { content?: string; reasoning_details?: object[] } {
  if (!text || reasoning === "hidden") return {};
  if (reasoning === "inline") return { content: `<think>${text}</think>` };
  const details = reasoning === "details" && { reasoning_details: [{ type: "reasoning.text", text, index: 0 }] };
  return { [details ? "reasoning" : reasoning]: text, ...details };
}

/** The opaque detail that OpenRouter passes on from the model. */
export function encryptedDetails({ reply, chat, flavour }: Answer): object[] {
  const signed = reasoningOf(reply).length > 0 || (chat.model.includes("gemini-3") && reply.calls?.length);
  if (flavour.reasoning !== "details" || !signed) return [];
  return [{ type: "reasoning.encrypted", data: seal(ONLY, chat.model, ""), index: 1 }];
}

export function callsOf({ reply, chat, flavour }: Answer): WireCall[] {
  return (reply.calls ?? []).map((call, n) => ({
    id: call.id ?? (flavour.callIds ? newId("call_") : ""),
    type: "function",
    function: {
      name: call.tool,
      arguments: flavour.arguments === "object" ? jsonOrText(argumentsOf(call)) : argumentsOf(call),
    },
    ...(flavour.signsCalls &&
      n === 0 && { extra_content: { google: { thought_signature: seal(ONLY, chat.model, "") } } }),
  }));
}

export function finishReasonOf({ reply, chat, flavour }: Answer): string {
  const stops = {
    forced: typeof chat.tool_choice === "object",
    streamed: chat.stream,
    always: true,
    "gemini-3": chat.model.includes("gemini-3"),
  };
  return reply.stop ?? (reply.calls?.length && !stops[flavour.stopsWithCalls] ? "tool_calls" : "stop");
}

/** Unlike Bedrock's, this protocol's count of input includes the cached tokens. */
export function usageOf(answer: Answer, text: string): object {
  const { inputTokens = answer.inputTokens, cacheReadTokens = 0, cacheWriteTokens = 0 } = answer.reply.usage ?? {};
  const input = inputTokens + cacheReadTokens + cacheWriteTokens;
  const output = answer.reply.usage?.outputTokens ?? outputTokensOf(answer.reply, text);
  return {
    prompt_tokens: input,
    completion_tokens: output,
    total_tokens: input + output,
    prompt_tokens_details: { cached_tokens: cacheReadTokens },
  };
}

export function exceptionError({ exception, message }: { exception: string; message?: string }): WireError {
  return new WireError(502, message ?? "The upstream provider failed while generating.", { type: exception });
}
