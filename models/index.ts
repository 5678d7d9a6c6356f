import type { BedrockOptions } from "../core/bedrock.ts";
import { ConfigError } from "../core/errors.ts";
import { type Generate, type Guard, type Model, modelLabel } from "../core/model.ts";
import type { OpenAICompatibleOptions } from "../core/openai-compatible.ts";
import { bedrockSettings } from "./bedrock/settings.ts";
import { withoutBlockedHistory } from "./blocked-history.ts";
import { openaiSettings } from "./openai/settings.ts";
import { withPromptedTools } from "./prompted/index.ts";
import { type TokenLimits, tokenLimits } from "./token-limits.ts";
import { withToolCalling } from "./tool-calling.ts";

export interface OpenModel {
  generate: Generate;
  guard?: Guard;
}

interface Provider {
  limits: TokenLimits;
  open(): Promise<OpenModel>;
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

/** The same model, with its options and its guardrail, whose every attempt goes through `wrap`. */
export async function wrapModel(model: Model, wrap: (generate: Generate) => Generate): Promise<Model> {
  const [copy, open] = [{ ...model }, await openModel(model)];
  opened.set(copy, Promise.resolve({ ...open, generate: wrap(open.generate) }));
  return copy;
}

function providerOf(model: Model): Provider {
  const { toolCalling = "auto" } = model.options;
  const own = model.generate?.bind(model);
  if (own) {
    return {
      limits: tokenLimits(model, { contextWindow: 32_768, maxTokens: 4096 }),
      open: async () => ({ generate: toolCalling === "prompt" ? withPromptedTools(own) : own }),
    };
  }
  if (model.provider === "bedrock") {
    const settings = bedrockSettings(model as Model<BedrockOptions>);
    const open = async (): Promise<OpenModel> => {
      const { generate: bare, guard } = (await import("./bedrock/index.ts")).openBedrock(settings);
      const generate = withToolCalling(bare, toolCalling, settings.profile.tools !== "none");
      return guard ? { generate: withoutBlockedHistory(generate, guard), guard } : { generate };
    };
    return { limits: settings, open };
  }
  if (model.provider === "openai") {
    const settings = openaiSettings(model as Model<OpenAICompatibleOptions>);
    const open = async (): Promise<OpenModel> => {
      const generate = (await import("./openai/index.ts")).openChatCompletions(settings);
      return { generate: withToolCalling(generate, toolCalling, settings.profile.tools) };
    };
    return { limits: settings, open };
  }
  throw new ConfigError(
    `${modelLabel(model)} has no known provider. Use bedrock() or openaiCompatible(), or give the model a generate function.`,
  );
}
