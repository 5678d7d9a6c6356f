import { ConfigError } from "../../core/base/errors.ts";
import { isJsonObject, type JsonObject, withoutUndefined } from "../../core/base/json.ts";
import type { BedrockOptions, BedrockProfile } from "../../core/define/bedrock.ts";
import { type Model, modelLabel } from "../../core/define/model.ts";
import { type TokenLimits, tokenLimits } from "../token-limits.ts";
import { profileOf } from "./profiles.ts";

const BUDGETS = { low: 1024, medium: 4096, high: 16_384 } as const;

/** All that is decided once for a model, rather than for each request. */
export interface BedrockSettings extends TokenLimits {
  id: string;
  label: string;
  options: BedrockOptions;
  profile: BedrockProfile;
  fields: JsonObject;
  /** Claude's mode, whether it came from `reasoning` or from `requestFields`. */
  thinking: "off" | "budget" | "adaptive";
}

export function bedrockSettings(model: Model<BedrockOptions>): BedrockSettings {
  const { id, options } = model;
  const label = modelLabel(model);
  const { contextWindow, maxTokens, ...family } = profileOf(options.baseModel ?? id);
  const profile = { ...family, ...(options.guardrail && guarded(family)), ...withoutUndefined(options.profile) };
  const fields = { ...reasoningFields(options.reasoning, profile, label), ...options.requestFields };

  const { type, budget_tokens } = isJsonObject(fields.thinking) ? fields.thinking : {};
  const thinking = type === "enabled" ? "budget" : type === "adaptive" ? "adaptive" : "off";
  const budget = typeof budget_tokens === "number" ? budget_tokens : 0;
  const reasoningTokens = typeof options.reasoning === "string" ? BUDGETS[options.reasoning] : budget;
  const limits = tokenLimits(model, { contextWindow, maxTokens: maxTokens + reasoningTokens });
  if (budget >= limits.maxTokens) {
    throw new ConfigError(`${label}: maxTokens (${limits.maxTokens}) must be above the reasoning budget (${budget}).`);
  }
  if (thinking !== "off" && (options.temperature ?? 1) !== 1) {
    throw new ConfigError(`${label} takes no temperature while it reasons. Remove temperature or reasoning.`);
  }
  return { ...limits, id, label, options, profile, fields, thinking };
}

/** A guardrail reads no document, and nothing inside a tool's result. */
function guarded({ images }: BedrockProfile): Partial<BedrockProfile> {
  return { documents: false, images: images === "results" ? "messages" : images };
}

function reasoningFields(reasoning: BedrockOptions["reasoning"], profile: BedrockProfile, label: string): JsonObject {
  const control = profile.reasoningControl;
  if (reasoning === undefined) return {};
  if (control === "none") {
    throw new ConfigError(
      `${label} has no known reasoning setting. Remove reasoning, name the model in baseModel, or use requestFields.`,
    );
  }
  if (control === "budget") {
    const budget = typeof reasoning === "string" ? BUDGETS[reasoning] : reasoning.budgetTokens;
    return { thinking: { type: "enabled", budget_tokens: budget } };
  }
  if (typeof reasoning !== "string") {
    throw new ConfigError(`${label} takes no reasoning budget. Set reasoning to "low", "medium" or "high".`);
  }
  if (control === "adaptive") return { thinking: { type: "adaptive" }, output_config: { effort: reasoning } };
  if (control === "nova") return { reasoningConfig: { type: "enabled", maxReasoningEffort: reasoning } };
  return { reasoning_effort: reasoning };
}
