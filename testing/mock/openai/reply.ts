import { argumentsOf, newId, outputTokensOf, reasoningOf } from "../content.ts";
import type { Settle } from "../quota.ts";
import { sign } from "../signatures.ts";
import type { MockReplyParts } from "../types.ts";
import { asWritten, WireError } from "../wire.ts";
import type { Flavour } from "./flavours.ts";
import type { Chat } from "./shape.ts";

export interface Answer {
  reply: MockReplyParts;
  chat: Chat;
  flavour: Flavour;
  inputTokens: number;
  settle: Settle;
}

export interface WireCall {
  id: string;
  type: "function";
  function: { name: string; arguments: unknown };
  extra_content?: object;
}

const ONLY = { position: 0, count: 1 };

export function envelopeOf({ chat, flavour }: Answer, object: string): object {
  const created = Math.floor(Date.now() / 1000);
  return { id: newId("chatcmpl-"), object, created, model: chat.model, system_fingerprint: flavour.fingerprint };
}

export function thoughtOf({ reply }: Answer): string {
  return reasoningOf(reply)
    .filter((part) => typeof part === "string")
    .join("");
}

/** The fields that carry some reasoning in a message or a delta. */
export function thoughtFields(
  text: string,
  { reply: { quirk }, flavour: { reasoning } }: Answer,
): { content?: string | object[]; reasoning_details?: object[] } {
  if (!text) return {};
  if (quirk === "unopened_think") return { content: `${text}\n</think>\n\n` };
  if (quirk === "thinking_parts") return { content: [{ type: "thinking", thinking: [{ type: "text", text }] }] };
  if (reasoning === "hidden") return {};
  if (reasoning === "inline") return { content: `<think>${text}</think>` };
  const details = reasoning === "details" && { reasoning_details: [{ type: "reasoning.text", text, index: 0 }] };
  return { [details ? "reasoning" : reasoning]: text, ...details };
}

/** The opaque detail that OpenRouter passes on from the model. */
export function encryptedDetails({ reply, chat, flavour }: Answer): object[] {
  const signed = reasoningOf(reply).length > 0 || (chat.model.includes("gemini-3") && reply.calls?.length);
  if (flavour.reasoning !== "details" || !signed) return [];
  return [{ type: "reasoning.encrypted", data: sign(ONLY, chat.model, ""), index: 1 }];
}

export function callsOf({ reply, chat, flavour }: Answer): WireCall[] {
  return (reply.calls ?? []).map((call, n) => ({
    id: call.id ?? (flavour.callIds ? newId("call_") : ""),
    type: "function",
    function: {
      name: call.tool,
      arguments: flavour.arguments === "object" ? asWritten(argumentsOf(call)) : argumentsOf(call),
    },
    ...(flavour.signsCalls &&
      n === 0 && { extra_content: { google: { thought_signature: sign(ONLY, chat.model, "") } } }),
  }));
}

export function finishReasonOf({ reply, chat, flavour }: Answer): string | undefined {
  if (reply.quirk === "no_finish_reason") return undefined;
  const stops = {
    forced: typeof chat.tool_choice === "object",
    streamed: chat.stream,
    always: true,
    "gemini-3": chat.model.includes("gemini-3"),
  };
  return reply.stop ?? (reply.calls?.length && !stops[flavour.stopsWithCalls] ? "tool_calls" : "stop");
}

/** The fields that carry the usage. Unlike Bedrock's, this protocol's count of input includes the cached tokens. */
export function usageFields(answer: Answer, text: string): object {
  const { quirk, usage: given = {} } = answer.reply;
  const { inputTokens = answer.inputTokens, cacheReadTokens = 0, cacheWriteTokens = 0 } = given;
  const input = inputTokens + (quirk === "cache_outside_prompt" ? 0 : cacheReadTokens + cacheWriteTokens);
  const output = given.outputTokens ?? outputTokensOf(answer.reply, text);
  answer.settle({ inputTokens, outputTokens: output, cacheReadTokens, cacheWriteTokens });
  const usage = {
    prompt_tokens: input,
    completion_tokens: output,
    total_tokens: input + output,
    prompt_tokens_details: {
      cached_tokens: cacheReadTokens + (quirk === "cache_write_as_read" ? cacheWriteTokens : 0),
      ...(cacheWriteTokens > 0 && { cache_write_tokens: cacheWriteTokens }),
    },
  };
  return quirk === "groq_usage" ? { x_groq: { usage } } : { usage };
}

export function exceptionError({ exception, message }: { exception: string; message?: string }): WireError {
  return new WireError(502, message ?? "The upstream provider failed while generating.", { type: exception });
}
