import { totalTokens, type Usage } from "../../core/journal/usage.ts";
import type { ProviderOptions } from "./settings.ts";

type Counts<Name extends string> = Partial<Record<Name, number>>;
type FlatUsage = Counts<"inputTokens" | "outputTokens" | "totalTokens" | "reasoningTokens" | "cachedInputTokens">;
type NestedUsage = {
  inputTokens: Counts<"total" | "noCache" | "cacheRead" | "cacheWrite">;
  outputTokens?: Counts<"total" | "text" | "reasoning">;
};

/** Flat in specification v2, and nested since v3. */
export type SdkUsage = FlatUsage | NestedUsage;

/** Counts each token once. Undefined if the provider counted none. */
export function usageOf(given: SdkUsage = {}, metadata: ProviderOptions = {}): Usage | undefined {
  const usage = isNested(given) ? fromNested(given) : fromFlat(given, metadata);
  return totalTokens(usage) > 0 ? usage : undefined;
}

function isNested(usage: SdkUsage): usage is NestedUsage {
  return typeof usage.inputTokens === "object" && usage.inputTokens !== null;
}

function fromNested({ inputTokens: input, outputTokens: output = {} }: NestedUsage): Usage {
  const [cacheReadTokens, cacheWriteTokens] = [input.cacheRead ?? 0, input.cacheWrite ?? 0];
  return {
    inputTokens: input.noCache ?? Math.max(0, (input.total ?? 0) - cacheReadTokens - cacheWriteTokens),
    outputTokens: output.total ?? (output.text ?? 0) + (output.reasoning ?? 0),
    cacheReadTokens,
    cacheWriteTokens,
  };
}

/** Anthropic and Bedrock leave cached tokens out of the input, and Google leaves reasoning out of the output. */
function fromFlat(usage: FlatUsage, { anthropic, bedrock }: ProviderOptions): Usage {
  const [input, output, reasoning] = [usage.inputTokens ?? 0, usage.outputTokens ?? 0, usage.reasoningTokens ?? 0];
  const read = usage.cachedInputTokens ?? 0;
  const written = Number(anthropic?.cacheCreationInputTokens ?? Object(bedrock?.usage).cacheWriteInputTokens ?? 0);
  return {
    inputTokens: anthropic || bedrock || read > input ? input : input - read,
    outputTokens: usage.totalTokens === input + output + reasoning ? output + reasoning : output,
    cacheReadTokens: read,
    cacheWriteTokens: written,
  };
}
