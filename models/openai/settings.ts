import { withoutUndefined } from "../../core/base/json.ts";
import { type Model, modelLabel } from "../../core/define/model.ts";
import type { OpenAICompatibleOptions, OpenAIProfile } from "../../core/define/openai-compatible.ts";
import { type TokenLimits, tokenLimits } from "../token-limits.ts";

const OLLAMA_PORT = "11434";
const AZURE = /(^|\.)((openai|cognitiveservices|ai)\.azure|api\.cognitive\.(microsoft|azure))\.(com|us|cn)$/;
/** Azure serves these from the same hosts as OpenAI's models. A deployment with any other name is taken for OpenAI's. */
const OTHER_MAKERS = /grok|deepseek|llama|stral|\bphi-?\d|kimi|qwen|cohere|claude|gpt-oss|\bmai-/i;

/** All that is decided once for a model, rather than for each request. */
export interface OpenAISettings extends TokenLimits {
  id: string;
  label: string;
  url: URL;
  options: OpenAICompatibleOptions;
  profile: OpenAIProfile;
}

export function openaiSettings(model: Model<OpenAICompatibleOptions>): OpenAISettings {
  const { id, options } = model;
  const url = new URL(options.baseURL);
  url.pathname = url.pathname.replace(/\/*(chat\/completions\/?)?$/, "/chat/completions");
  const isAzure = AZURE.test(url.hostname);
  const isOpenAI = /(^|\.)api\.openai\.com$/.test(url.hostname) || (isAzure && !OTHER_MAKERS.test(id));
  const isHosted = isOpenAI || isAzure || /(^|\.)(googleapis\.com|openrouter\.ai)$/.test(url.hostname);
  const isMistral = /(mi[sx]|dev|code|mini|magi|pix)s?tral/i.test(id);

  const assumed: OpenAIProfile = {
    // Servers accept tools for Gemma 2 and 3, whose chat templates leave them out.
    tools: !/gemma-?[23]/i.test(id),
    // Ollama and llama.cpp ignore the newer field, and OpenAI's reasoning models refuse the older one.
    maxTokensField: isOpenAI || /^(o\d|gpt-[5-9])/.test(id) ? "max_completion_tokens" : "max_tokens",
    toolChoice: true,
    textAfterResults: !isMistral,
    shortCallIds: isMistral,
    plainArgumentNames: /claude/i.test(id),
    systemPrompt: true,
    images: true,
    documents: isOpenAI,
    // Elsewhere the schema constrains every token, which leaves the model no way to call a tool.
    structuredOutput: isOpenAI ? "with-tools" : "alone",
    streamUsage: true,
    emptyContent: true,
    reasoningReplay: "calls",
    effortWithTools: "kept",
  };
  // Ollama drops what does not fit and reports no error, so its default window has to be believed.
  const contextWindow = isHosted ? 128_000 : url.port === OLLAMA_PORT ? 4096 : 32_768;
  const limits = tokenLimits(model, { contextWindow, maxTokens: isHosted ? 8192 : 4096 });
  const profile = { ...assumed, ...withoutUndefined(options.profile) };
  return { ...limits, id, label: modelLabel(model), url, options, profile };
}
