import { ConfigError } from "../core/base/errors.ts";
import { type Model, modelLabel } from "../core/define/model.ts";

export interface TokenLimits {
  contextWindow: number;
  maxTokens: number;
}

/** The model's own options over its provider's defaults, always leaving at least half the window for the prompt. */
export function tokenLimits(model: Model, defaults: TokenLimits): TokenLimits {
  const contextWindow = model.options.contextWindow ?? defaults.contextWindow;
  const maxTokens = model.options.maxTokens ?? Math.min(defaults.maxTokens, Math.floor(contextWindow / 4));
  if (maxTokens > contextWindow / 2) {
    throw new ConfigError(
      `${modelLabel(model)}: maxTokens (${maxTokens}) is over half of the context window (${contextWindow}). ` +
        "Lower maxTokens, or set contextWindow to the model's real window.",
    );
  }
  return { contextWindow, maxTokens };
}
