import { ConfigError } from "../core/base/errors.ts";
import type { BedrockOptions } from "../core/define/bedrock.ts";
import { type Generate, type Guard, type Model, modelLabel, type Prompt } from "../core/define/model.ts";
import type { OpenAICompatibleOptions } from "../core/define/openai-compatible.ts";
import { bedrockSettings } from "./bedrock/settings.ts";
import { withoutBlockedHistory } from "./blocked-history.ts";
import { openaiSettings } from "./openai/settings.ts";
import { ownAdapter } from "./own-provider.ts";
import { renderPrompt } from "./prompted/render.ts";
import { type TokenLimits, tokenLimits } from "./provider.ts";
import { startsPrompted, withFallbacks } from "./refusals/index.ts";

export interface OpenModel {
  generate: Generate;
  guard?: Guard;
}

interface Provider {
  limits: TokenLimits;
  open(): Promise<OpenModel>;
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
  const open = opened.get(model) ?? providerOf(model).open();
  opened.set(model, open);
  return open;
}

/**
 * The body that a newly started worker sends for this prompt, or what a model's own `generate` is given. Files may be
 * bytes. It loads no SDK and sends nothing.
 */
export function requestFor(model: Model, prompt: Prompt): Promise<object> {
  return providerOf(model).request(prompt);
}

/** The same model, with its options and its guardrail, whose every attempt goes through `wrap`. */
export async function wrapModel(model: Model, wrap: (generate: Generate) => Generate): Promise<Model> {
  const [copy, open] = [{ ...model }, await openModel(model)];
  opened.set(copy, Promise.resolve({ ...open, generate: wrap(open.generate) }));
  return copy;
}

function providerOf(model: Model): Provider {
  const { toolCalling = "auto" } = model.options;
  const withTools = (prompt: Prompt, profileHasTools: boolean): Prompt =>
    startsPrompted(toolCalling, profileHasTools) ? renderPrompt(prompt) : prompt;
  const own = model.generate?.bind(model);
  if (own) {
    return {
      limits: tokenLimits(model, { contextWindow: 32_768, maxTokens: 4096 }),
      open: async () => ({ generate: withFallbacks(ownAdapter(own), model) }),
      request: async (prompt) => withTools(prompt, true),
    };
  }
  if (model.provider === "bedrock") {
    const settings = bedrockSettings(model as Model<BedrockOptions>);
    const hasTools = settings.profile.tools !== "none";
    const open = async (): Promise<OpenModel> => {
      const { adapter, guard } = (await import("./bedrock/index.ts")).openBedrock(settings);
      const generate = withFallbacks(adapter, model);
      return guard ? { generate: withoutBlockedHistory(generate, guard), guard } : { generate };
    };
    const request = async (prompt: Prompt): Promise<object> => {
      // The model's id travels in the URL.
      const { modelId, ...body } = (await import("./bedrock/request.ts")).toRequest(
        withTools(prompt, hasTools),
        settings,
      );
      return body;
    };
    return { limits: settings, open, request };
  }
  if (model.provider === "openai") {
    const settings = openaiSettings(model as Model<OpenAICompatibleOptions>);
    const open = async (): Promise<OpenModel> => {
      const adapter = (await import("./openai/index.ts")).openChatCompletions(settings);
      return { generate: withFallbacks(adapter, model) };
    };
    const request = async (prompt: Prompt): Promise<object> =>
      (await import("./openai/request.ts")).toRequest(withTools(prompt, settings.profile.tools), settings);
    return { limits: settings, open, request };
  }
  throw new ConfigError(
    `${modelLabel(model)} has no known provider. Use bedrock() or openaiCompatible(), or give the model a generate function.`,
  );
}
