import { isJsonObject, type Json, type JsonObject } from "../../core/json.ts";
import { type Generation, ModelError, type Prompt } from "../../core/model.ts";
import { clip } from "../../core/text.ts";
import type { Usage } from "../../core/usage.ts";
import { blocked, cutOff } from "../endings.ts";
import { estimatedUsage } from "../estimated-usage.ts";
import { toolNamed } from "../wire-names.ts";
import type { Reply } from "./reply.ts";

/** Prose takes four or five characters a token, and JSON fewer. */
const MOST_CHARACTERS_A_TOKEN = 6.5;
const SHORTEST_CHECKED = 8000;

export function toGeneration(reply: Reply, prompt: Prompt, request: JsonObject): Generation {
  const parts = reply
    .finish()
    .map((part) => (part.type === "call" ? { ...part, tool: toolNamed(part.tool, prompt.tools) } : part));
  if (!reply.usage) return { ...ending(reply, parts), ...estimatedUsage(prompt, parts) };
  const warning = droppedContext(request, count(reply.usage.prompt_tokens));
  return { ...ending(reply, parts), usage: toUsage(reply.usage), ...(warning && { warnings: [warning] }) };
}

function ending({ finishReason, refusal }: Reply, parts: Generation["parts"]): Pick<Generation, "parts" | "stop"> {
  if (!finishReason) throw new ModelError("unavailable", "The server's response ended before the reply was complete.");
  if (refusal) return blocked(refusal);
  const reason = finishReason.toLowerCase();
  const quoted = JSON.stringify(clip(finishReason, 80));
  // Many servers say "stop" after calls, so the parts decide whether there are any.
  if (/^(stop|tool_calls|function_call|eos|eos_token|end_turn|stop_sequence)$/.test(reason))
    return { stop: "end", parts };
  if (/^(length|max_tokens)$/.test(reason)) return cutOff(parts);
  if (reason.includes("malformed"))
    throw new ModelError("malformed", `The server could not read the reply: ${quoted}.`);
  if (/^(content_filter|safety)/.test(reason)) return blocked();
  if (reason === "model_length") throw new ModelError("overflow", "The reply ran past the model's context window.");
  if (/^(error|abort|insufficient_system_resource)$/.test(reason)) {
    throw new ModelError("unavailable", `The server gave up on the reply: ${quoted}.`);
  }
  throw new ModelError("rejected", `The server stopped for an unknown reason: ${quoted}.`);
}

function toUsage(usage: JsonObject): Usage {
  const details = isJsonObject(usage.prompt_tokens_details) ? usage.prompt_tokens_details : {};
  const prompt = count(usage.prompt_tokens);
  const cacheReadTokens = count(details.cached_tokens ?? usage.prompt_cache_hit_tokens);
  const cacheWriteTokens = count(details.cache_write_tokens);
  return {
    inputTokens: Math.max(0, prompt - cacheReadTokens - cacheWriteTokens),
    // Gemini counts reasoning in the total alone.
    outputTokens: Math.max(count(usage.completion_tokens), count(usage.total_tokens) - prompt),
    cacheReadTokens,
    cacheWriteTokens,
  };
}

/** Ollama cuts a prompt down to its window and answers 200. The token count is the only sign. */
function droppedContext(request: JsonObject, promptTokens: number): string | undefined {
  let characters = 0;
  for (const { content } of request.messages as JsonObject[])
    if (typeof content === "string") characters += content.length;
  if (promptTokens === 0 || characters < Math.max(SHORTEST_CHECKED, promptTokens * MOST_CHARACTERS_A_TOKEN)) return;
  return (
    `The server counted ${promptTokens} tokens in a prompt of ${characters} characters, so it seems to drop context. ` +
    "Set contextWindow to the server's real window, or raise that (for Ollama, with OLLAMA_CONTEXT_LENGTH)."
  );
}

function count(value: Json | undefined): number {
  return typeof value === "number" && value > 0 ? value : 0;
}
