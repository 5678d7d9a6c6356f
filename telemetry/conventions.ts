// The attributes of OpenTelemetry's GenAI conventions, as of semantic conventions 1.41.1. They are not stable yet.
import type { Attributes } from "@opentelemetry/api";
import { clip } from "../core/base/text.ts";
import type { McpOrigin } from "../core/define/mcp.ts";
import type { Generation, Model, Prompt, PromptMessage } from "../core/define/model.ts";
import type { Usage } from "../core/journal/usage.ts";

/** The most characters in an attribute with content. A collector refuses a whole batch of spans if it is too large. */
const CONTENT_LENGTH = 32_768;
const FINISH_REASONS: Record<string, string> = { end: "stop", length: "length", blocked: "content_filter" };

/** The conversation and the turn that a span belongs to. */
export interface SpanScope {
  workflowId: string;
  agent: string;
  turn?: string | undefined;
  variant?: string | undefined;
}

export function capturesContent(): boolean {
  return /^(true|span_only|span_and_event)$/i.test(
    process.env.OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT ?? "",
  );
}

export function scopeAttributes({ workflowId, agent, turn, variant }: SpanScope): Attributes {
  return {
    "gen_ai.conversation.id": workflowId,
    "gen_ai.agent.name": agent,
    "outlast.turn.id": turn,
    "outlast.variant": variant,
  };
}

export function modelAttributes(operation: string, { provider, id }: Pick<Model, "provider" | "id">): Attributes {
  return {
    "gen_ai.operation.name": operation,
    "gen_ai.provider.name": provider === "bedrock" ? "aws.bedrock" : provider,
    "gen_ai.request.model": id,
  };
}

export function requestAttributes({ options }: Model): Attributes {
  return { "gen_ai.request.max_tokens": options.maxTokens, "gen_ai.request.temperature": options.temperature };
}

export function toolAttributes(tool: string, callId: string, mcp?: McpOrigin): Attributes {
  return {
    "gen_ai.operation.name": "execute_tool",
    "gen_ai.tool.name": tool,
    "gen_ai.tool.call.id": callId,
    "gen_ai.tool.type": "function",
    ...(mcp && { "mcp.method.name": "tools/call", "outlast.mcp.server": mcp.server }),
  };
}

/** The conventions count cached tokens as input too. */
export function inputTokensOf({ inputTokens, cacheReadTokens, cacheWriteTokens }: Usage): number {
  return inputTokens + cacheReadTokens + cacheWriteTokens;
}

export function usageAttributes(usage: Usage): Attributes {
  return {
    "gen_ai.usage.input_tokens": inputTokensOf(usage),
    "gen_ai.usage.output_tokens": usage.outputTokens,
    "gen_ai.usage.cache_read.input_tokens": usage.cacheReadTokens,
    "gen_ai.usage.cache_creation.input_tokens": usage.cacheWriteTokens,
    "outlast.cost": usage.cost,
  };
}

export function replyAttributes(generation: Generation): Attributes {
  return { ...usageAttributes(generation.usage), "gen_ai.response.finish_reasons": [finishReasonOf(generation)] };
}

/** The newest messages that fit, whole, so that the attribute stays JSON. */
export function promptContent({ system, messages }: Prompt): Attributes {
  const kept: string[] = [];
  let remaining = CONTENT_LENGTH;
  for (const { role, parts } of messages.toReversed()) {
    const text = JSON.stringify({ role, parts: parts.map(partOf) });
    remaining -= text.length;
    if (remaining < 0 && kept.length > 0) break;
    kept.unshift(text);
  }
  return {
    "gen_ai.system_instructions": JSON.stringify([partOf({ type: "text", text: system })]),
    "gen_ai.input.messages": `[${kept.join(",")}]`,
  };
}

export function replyContent(generation: Generation): Attributes {
  const parts = generation.parts.map((part) =>
    part.type === "call" ? { type: "tool_call", name: part.tool, arguments: clipped(part.arguments) } : partOf(part),
  );
  const message = { role: "assistant", parts, finish_reason: finishReasonOf(generation) };
  return { "gen_ai.output.messages": JSON.stringify([message]) };
}

export function callContent(part: "arguments" | "result", value: unknown): Attributes {
  return value === undefined ? {} : { [`gen_ai.tool.call.${part}`]: clip(JSON.stringify(value), CONTENT_LENGTH) };
}

function finishReasonOf({ stop, parts }: Generation): string {
  if (stop === "end" && parts.some(({ type }) => type === "call")) return "tool_call";
  return Object.hasOwn(FINISH_REASONS, stop) ? (FINISH_REASONS[stop] as string) : "other";
}

function partOf(part: PromptMessage["parts"][number]): object {
  if (part.type === "call") return { type: "tool_call", id: part.id, name: part.tool, arguments: clipped(part.input) };
  if (part.type === "result") return { type: "tool_call_response", id: part.id, response: clipped(part.content) };
  if (part.type === "file") return { type: "file", mime_type: part.mediaType, name: part.name };
  return { type: part.type, content: clipped(part.text) };
}

function clipped(value: unknown): unknown {
  const text = typeof value === "string" ? value : JSON.stringify(value);
  return text.length > CONTENT_LENGTH / 4 ? clip(text, CONTENT_LENGTH / 4) : value;
}
