import type { Model } from "../core/define/model.ts";
import type { Usage } from "../core/journal/usage.ts";

/** Bedrock counts each output token of Claude 3.7 and later this many times. */
const CLAUDE_OUTPUT_RATE = 5;
const OLDER_CLAUDE = /claude-(instant|v\d|3-(?!7))/;

/** What a finished request takes from a token quota, as Bedrock counts it. Cache reads are free. */
export function quotaTokens({ provider, id }: Model, usage: Usage): number {
  const isNewClaude = provider === "bedrock" && id.includes("claude") && !OLDER_CLAUDE.test(id);
  return usage.inputTokens + usage.cacheWriteTokens + usage.outputTokens * (isNewClaude ? CLAUDE_OUTPUT_RATE : 1);
}
