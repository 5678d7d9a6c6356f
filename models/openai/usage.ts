import { isJsonObject, type Json, type JsonObject } from "../../core/base/json.ts";
import type { Usage } from "../../core/journal/usage.ts";

/** The token counts in a chunk, if it has any. Groq puts them under a key of its own, and Moonshot in the choice. */
export function usageIn(chunk: JsonObject, choice: JsonObject | undefined): Usage | undefined {
  return [chunk.usage, fieldsOf(chunk.x_groq).usage, choice?.usage]
    .filter(isJsonObject)
    .map(toUsage)
    .find((usage) => promptTokensOf(usage) + usage.outputTokens > 0);
}

/** All that the model read, from the cache or not. */
export function promptTokensOf({ inputTokens, cacheReadTokens, cacheWriteTokens }: Usage): number {
  return inputTokens + cacheReadTokens + cacheWriteTokens;
}

/** Counts each token once. Servers disagree on what `prompt_tokens` includes, and only the sums show which they mean. */
function toUsage(usage: JsonObject): Usage {
  const details = fieldsOf(usage.prompt_tokens_details);
  const prompt = count(usage.prompt_tokens, usage.input_tokens);
  const completion = count(usage.completion_tokens, usage.output_tokens);
  const written = count(details.cache_write_tokens, usage.cache_creation_input_tokens);
  const hits = count(
    details.cached_tokens,
    usage.prompt_cache_hit_tokens,
    usage.cache_read_input_tokens,
    usage.cached_tokens,
  );
  // For Gemini, OpenRouter reports the tokens that a request wrote to the cache as read from it too.
  const read = hits === written ? 0 : hits;
  const cached = read + written;

  // The total may hold what neither count does: reasoning, as Gemini's, or the cached tokens.
  const rest = Math.max(0, count(usage.total_tokens) - prompt - completion);
  const reasoning = count(fieldsOf(usage.completion_tokens_details).reasoning_tokens);
  const isCacheInRest = rest !== reasoning && (rest === cached || rest === cached + reasoning);
  const outputTokens = completion + rest - (isCacheInRest ? cached : 0);
  // Grok on Azure at times leaves the cached tokens out of `prompt_tokens`.
  if (isCacheInRest || Math.max(read, written) > prompt) {
    return { inputTokens: prompt, outputTokens, cacheReadTokens: read, cacheWriteTokens: written };
  }
  const cacheReadTokens = Math.min(read, prompt - written);
  return { inputTokens: prompt - written - cacheReadTokens, outputTokens, cacheReadTokens, cacheWriteTokens: written };
}

function fieldsOf(value: Json | undefined): JsonObject {
  return isJsonObject(value) ? value : {};
}

/** The first of the values that is a count. */
function count(...values: (Json | undefined)[]): number {
  return values.find((value): value is number => typeof value === "number" && value > 0) ?? 0;
}
