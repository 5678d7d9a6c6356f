import { ConfigError } from "../core/base/errors.ts";
import type { BedrockOptions } from "../core/define/bedrock.ts";
import { type Generate, type Guard, type Model, modelLabel, type Prompt } from "../core/define/model.ts";
import type { OpenAICompatibleOptions } from "../core/define/openai-compatible.ts";
import { aiSdkSettings, aiSdkSourceOf } from "./ai-sdk/settings.ts";
import { bedrockSettings } from "./bedrock/settings.ts";
import { withoutBlockedHistory } from "./blocked-history.ts";
import { openaiSettings } from "./openai/settings.ts";
import { ownAdapter } from "./own-provider.ts";
import { renderPrompt } from "./prompted/render.ts";
import type { Adapter, ToolMode } from "./refusals/adapter.ts";
import { withFallbacks } from "./refusals/index.ts";
import { type TokenLimits, tokenLimits } from "./token-limits.ts";

interface OpenModel {
  generate: Generate;
  guard?: Guard;
}

/** What Outlast needs from a provider, for one model. Only `open` may load the provider's SDK. */
interface Provider {
  limits: TokenLimits;
  /** False if the model has no tool calling, so that its tools go in the prompt. */
  hasTools: boolean;
  open(): Promise<{ adapter: Adapter<object>; guard?: Guard }>;
  /** The request's body, for `outlast inspect`. */
  request(prompt: Prompt): Promise<object>;
}

const opened = new WeakMap<Model, Promise<OpenModel>>();

/** Loads no SDK. Throws a ConfigError if the options do not suit the model. */
export function describeModel(model: Model): { label: string } & TokenLimits {
  const { contextWindow, maxTokens } = providerOf(model).limits;
  return { label: modelLabel(model), contextWindow, maxTokens };
}

/** There is nothing to close: an idle connection does not keep the process alive. */
export async function openModel(model: Model): Promise<OpenModel> {
  const open = opened.get(model) ?? connect(model, providerOf(model));
  opened.set(model, open);
  return open;
}

/**
 * The body that a newly started worker sends for this prompt, or what a model's own `generate` is given. Files may be
 * bytes. It loads no SDK and sends nothing.
 */
export function requestFor(model: Model, prompt: Prompt): Promise<object> {
  const provider = providerOf(model);
  return provider.request(toolModeOf(model, provider).prompted ? renderPrompt(prompt) : prompt);
}

/** The same model, with its options and its guardrail, whose every attempt goes through `wrap`. */
export async function wrapModel(model: Model, wrap: (generate: Generate) => Generate): Promise<Model> {
  const [copy, open] = [{ ...model }, await openModel(model)];
  opened.set(copy, Promise.resolve({ ...open, generate: wrap(open.generate) }));
  return copy;
}

async function connect(model: Model, provider: Provider): Promise<OpenModel> {
  const { adapter, guard } = await provider.open();
  const generate = withFallbacks(adapter, modelLabel(model), toolModeOf(model, provider));
  return guard ? { generate: withoutBlockedHistory(generate, guard), guard } : { generate };
}

function toolModeOf({ options: { toolCalling = "auto" } }: Model, { hasTools }: Provider): ToolMode {
  return { toolCalling, prompted: toolCalling === "prompt" || (toolCalling === "auto" && !hasTools) };
}

function providerOf(model: Model): Provider {
  const source = aiSdkSourceOf(model);
  if (source) {
    const settings = aiSdkSettings(model, source);
    return {
      limits: settings,
      hasTools: !/gemma-?[23]/i.test(model.id),
      open: async () => ({ adapter: (await import("./ai-sdk/index.ts")).openAiSdk(settings) }),
      request: async (prompt) => (await import("./ai-sdk/request.ts")).toRequest(prompt, settings),
    };
  }
  const own = model.generate?.bind(model);
  if (own) {
    return {
      limits: tokenLimits(model, { contextWindow: 32_768, maxTokens: 4096 }),
      hasTools: true,
      open: async () => ({ adapter: ownAdapter(own) }),
      request: async (prompt) => prompt,
    };
  }
  if (model.provider === "bedrock") {
    const settings = bedrockSettings(model as Model<BedrockOptions>);
    return {
      limits: settings,
      hasTools: settings.profile.tools !== "none",
      open: async () => (await import("./bedrock/index.ts")).openBedrock(settings),
      async request(prompt) {
        // The model's id travels in the URL.
        const { modelId, ...body } = (await import("./bedrock/request.ts")).toRequest(prompt, settings);
        return body;
      },
    };
  }
  if (model.provider === "openai") {
    const settings = openaiSettings(model as Model<OpenAICompatibleOptions>);
    return {
      limits: settings,
      hasTools: settings.profile.tools,
      open: async () => ({ adapter: (await import("./openai/index.ts")).openChatCompletions(settings) }),
      request: async (prompt) => (await import("./openai/request.ts")).toRequest(prompt, settings),
    };
  }
  throw new ConfigError(
    `${modelLabel(model)} has no known provider. Use bedrock(), openaiCompatible() or aiSdkModel(), or give the model a generate function.`,
  );
}
