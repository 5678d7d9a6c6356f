import type { BedrockOptions } from "../core/bedrock.ts";
import { ConfigError } from "../core/errors.ts";
import { type Generate, type Guard, type Model, modelLabel } from "../core/model.ts";
import { bedrockSettings } from "./bedrock/settings.ts";
import { type TokenLimits, tokenLimits } from "./token-limits.ts";

export interface OpenModel {
  generate: Generate;
  guard?: Guard;
}

const opened = new WeakMap<Model, Promise<OpenModel>>();

/** Loads no SDK. Throws a ConfigError if the options do not suit the model. */
export function describeModel(model: Model): { label: string } & TokenLimits {
  const { contextWindow, maxTokens } = limitsOf(model);
  return { label: modelLabel(model), contextWindow, maxTokens };
}

/** There is nothing to close: an idle connection does not keep the process alive. */
export function openModel(model: Model): Promise<OpenModel> {
  const open = opened.get(model) ?? connect(model);
  opened.set(model, open);
  return open;
}

function limitsOf(model: Model): TokenLimits {
  if (model.generate) return tokenLimits(model, { contextWindow: 32_768, maxTokens: 4096 });
  if (model.provider === "bedrock") return bedrockSettings(model as Model<BedrockOptions>);
  throw unknownProvider(model);
}

async function connect(model: Model): Promise<OpenModel> {
  if (model.generate) return { generate: model.generate };
  if (model.provider !== "bedrock") throw unknownProvider(model);
  const { openBedrock } = await import("./bedrock/index.ts");
  return openBedrock(bedrockSettings(model as Model<BedrockOptions>));
}

function unknownProvider(model: Model): ConfigError {
  return new ConfigError(
    `${modelLabel(model)} has no known provider. Use bedrock() or openaiCompatible(), or give the model a generate function.`,
  );
}
