import { z } from "zod";
import { ConfigError } from "../core/base/errors.ts";
import { modelOption } from "../core/checks/agent.ts";
import { either, optionsObject } from "../core/checks/options.ts";
import { type Agent, modelsOf } from "../core/define/agent.ts";
import type { Config } from "../core/define/config.ts";
import { type Model, modelLabel } from "../core/define/model.ts";
import { parseModel } from "../core/define/model-label.ts";
import { BASE, everyModelOf, variantNames, withVariant } from "../core/define/variants.ts";
import { quote } from "./text.ts";

/** The variant, model or instructions to evaluate. With nothing set, it is the agent as the config has it. */
export interface Contender {
  /** One of the agent's variants, or `"base"`. */
  variant?: string | undefined;
  /** A model, or its label. A label that the config uses means that model, with its options and price. */
  model?: Model | string | undefined;
  instructions?: string | undefined;
}

const modelOrLabel = either((value) => (typeof value === "string" ? z.string() : modelOption)) as z.ZodType<
  Model | string
>;

export const contenderShape = {
  variant: z.string().optional(),
  model: modelOrLabel.optional(),
  instructions: z.string().optional(),
};

/** A text is a model's label if it has a colon, and otherwise a variant's name. */
export const contenderOption = z.preprocess(
  (value) => (typeof value === "string" ? { [value.includes(":") ? "model" : "variant"]: value } : value),
  optionsObject(contenderShape),
);

export function labelOf({ variant, model, instructions }: Contender): string {
  const parts = [
    variant,
    typeof model === "object" ? modelLabel(model) : model,
    instructions !== undefined && "new instructions",
  ];
  return parts.filter(Boolean).join(" + ") || BASE;
}

/** The agent with the contender's variant in place. It throws if there is no such agent or variant. */
export function agentFor(config: Config, name: string, { variant = BASE }: Contender): Agent {
  const agent = Object.hasOwn(config.agents, name) ? config.agents[name] : undefined;
  if (!agent) {
    throw new ConfigError(`The config has no agent ${quote(name)}. It has: ${Object.keys(config.agents).join(", ")}.`);
  }
  if (variant === BASE || variantNames(agent).includes(variant)) return withVariant(agent, variant);
  const names = variantNames(agent).join(", ") || BASE;
  throw new ConfigError(`Agent ${name} has no variant ${quote(variant)}. It has: ${names}.`);
}

/** The model to evaluate. Backups are left out, since their answers would be credited to a model that was down. */
export function modelFor({ model }: Contender, agent: Agent | undefined, config: Config | undefined): Model {
  if (typeof model === "object") return model;
  if (model !== undefined) return configuredModel(model, agent, config) ?? parseModel(model, process.env);
  const [first] = modelsOf(agent as Agent);
  if (first) return first;
  throw new ConfigError("A function chooses this agent's model by claims that are not in the record. Name a model.");
}

/** The config's model with this label. The agent's own comes before another agent's. */
export function configuredModel(
  label: string,
  agent: Agent | undefined,
  config: Config | undefined,
): Model | undefined {
  const known = [...(agent ? [agent] : []), ...Object.values(config?.agents ?? {})].flatMap(everyModelOf);
  return known.find((each) => modelLabel(each) === label);
}
