import { type Model, type ModelOptions, modelLabel } from "../../core/define/model.ts";
import { type TokenLimits, tokenLimits } from "../token-limits.ts";

/** A provider's language model. It is described by its shape, so that every version of the AI SDK fits. */
export interface AiSdkLanguageModel {
  readonly specificationVersion: "v2" | "v3" | "v4";
  readonly provider: string;
  readonly modelId: string;
  doStream(options: never): PromiseLike<{ stream: unknown }>;
}

/** Values under the name of the provider that reads them. */
export type ProviderOptions = Record<string, Record<string, unknown>>;

export interface AiSdkModelOptions extends ModelOptions {
  /** As for `streamText`, like `{ anthropic: { thinking: { type: "enabled", budgetTokens: 2048 } } }`. */
  providerOptions?: ProviderOptions;
  headers?: Record<string, string>;
  /** Marks cache points for Claude, which last five minutes, or an hour with `"1h"`. Default `true`. */
  cache?: boolean | "1h";
  /** The other settings of `streamText`. Only a provider for version 7 takes `reasoning`. */
  callSettings?: {
    topP?: number;
    topK?: number;
    presencePenalty?: number;
    frequencyPenalty?: number;
    stopSequences?: string[];
    seed?: number;
    reasoning?: "provider-default" | "none" | "minimal" | "low" | "medium" | "high" | "xhigh" | "max";
  };
}

/** What a model is assumed to accept, until it refuses a request. */
export interface AiSdkProfile {
  toolChoice: boolean;
  textAfterResults: boolean;
  shortCallIds: boolean;
  plainArgumentNames: boolean;
  systemPrompt: boolean;
  images: boolean;
  documents: boolean;
  cachePoints: boolean;
  /** `"alone"` enforces an output schema only in a request that has no tools. */
  structuredOutput: "none" | "alone" | "with-tools";
}

/** All that is decided once for a model, rather than for each request. */
export interface AiSdkSettings extends TokenLimits {
  source: AiSdkLanguageModel | string;
  label: string;
  maker: "anthropic" | "openai" | "google" | undefined;
  options: AiSdkModelOptions;
  profile: AiSdkProfile;
}

/** The AI SDK does not say how large a model's window is. The first row that matches the label applies. */
const WINDOWS: [RegExp, TokenLimits][] = [
  [/claude-3-(haiku|sonnet|opus)/i, { contextWindow: 200_000, maxTokens: 4096 }],
  [/claude/i, { contextWindow: 200_000, maxTokens: 8192 }],
  [/gemini-2\.0/i, { contextWindow: 1_000_000, maxTokens: 8192 }],
  // These models count their reasoning as a part of the reply.
  [/gemini/i, { contextWindow: 1_000_000, maxTokens: 32_768 }],
  [/gpt-[5-9](?!.*chat)|[:/]o\d/i, { contextWindow: 200_000, maxTokens: 32_768 }],
  [/gpt-(4o|4\.|[5-9]|oss)|grok|deepseek/i, { contextWindow: 128_000, maxTokens: 8192 }],
  [/^ollama/i, { contextWindow: 4096, maxTokens: 1024 }],
];

/** What `aiSdkModel` was given. It is kept on `generate`, so a copy of the model with another `generate` has none. */
export function aiSdkSourceOf({ generate }: Model): AiSdkSettings["source"] | undefined {
  return (generate as { aiSdk?: AiSdkSettings["source"] } | undefined)?.aiSdk;
}

export function aiSdkSettings(model: Model<AiSdkModelOptions>, source: AiSdkSettings["source"]): AiSdkSettings {
  const { id, options } = model;
  const label = modelLabel(model);
  const maker = makerOf(label);
  const isMistral = /(mi[sx]|dev|code|mini|magi|pix)s?tral/i.test(label);
  // For an older Claude, the provider would force a call to a tool of its own, which rules out thinking.
  const claudeOutput = /claude-(3|\w+-4(-[01])?([-@]20|$))/.test(id) ? "none" : "with-tools";
  const profile: AiSdkProfile = {
    toolChoice: true,
    textAfterResults: !isMistral,
    shortCallIds: isMistral,
    plainArgumentNames: maker === "anthropic",
    systemPrompt: true,
    images: true,
    documents: true,
    cachePoints: maker === "anthropic" && options.cache !== false,
    // Elsewhere the schema constrains every token, which leaves the model no way to call a tool.
    structuredOutput: maker === "anthropic" ? claudeOutput : maker === "openai" ? "with-tools" : "alone",
  };
  const defaults = WINDOWS.find(([labels]) => labels.test(label))?.[1] ?? { contextWindow: 32_768, maxTokens: 4096 };
  return { ...tokenLimits(model, defaults), source, label, maker, options, profile };
}

function makerOf(label: string): AiSdkSettings["maker"] {
  if (/claude|^anthropic/i.test(label)) return "anthropic";
  if (/gemini/i.test(label)) return "google";
  // OpenAI's package also reaches other makers' models, on servers that copy its chat protocol.
  return /^(openai|azure)\.responses:|[:/](gpt-\d|o\d)/i.test(label) ? "openai" : undefined;
}
