import { hashText } from "../base/hash.ts";
import { type Agent, modelsOf } from "./agent.ts";
import type { Model } from "./model.ts";

/** The variant name of the agent as it is written. It gets the conversations that no other variant takes. */
export const BASE = "base";

export interface Variant {
  /** The percentage of new conversations that it takes. At 0 it takes none, and keeps those that it has. */
  weight: number;
  /** Default: the agent's. */
  model?: Agent["model"];
  /** Default: the agent's. */
  instructions?: Agent["instructions"];
}

/**
 * The variant that serves a turn, or undefined if the agent has none. A new conversation is placed by its id. One that
 * was placed before stays there, and is served by the base while this config lacks its variant.
 */
export function variantFor(agent: Agent, workflowId: string, placed: string | undefined): string | undefined {
  const names = variantNames(agent);
  if (names.length === 0) return undefined;
  if (placed !== undefined) return names.includes(placed) ? placed : BASE;
  let point = (Number.parseInt(hashText(`variant ${workflowId}`).slice(0, 8), 16) / 2 ** 32) * 100;
  for (const name of names.slice(1)) {
    point -= agent.variants?.[name]?.weight ?? 0;
    if (point < 0) return name;
  }
  return BASE;
}

/** The base, then the others by name, so that their order in the config does not matter. Empty without variants. */
export function variantNames({ variants = {} }: Agent): string[] {
  const names = Object.keys(variants).sort();
  return names.length > 0 ? [BASE, ...names] : [];
}

/** The agent with a variant's model and instructions in place. Any other name gives the agent itself. */
export function withVariant(agent: Agent, name: string | undefined): Agent {
  const variant = name !== undefined && Object.hasOwn(agent.variants ?? {}, name) && agent.variants?.[name];
  if (!variant) return agent;
  return { ...agent, model: variant.model ?? agent.model, instructions: variant.instructions ?? agent.instructions };
}

/** The agent's models, then those of its variants, apart from those that a function chooses. */
export function everyModelOf(agent: Agent): Model[] {
  return [...new Set([BASE, ...variantNames(agent)].flatMap((name) => modelsOf(withVariant(agent, name))))];
}

/** Whether a function chooses the agent's models, or a variant's. */
export function choosesModel({ model, variants = {} }: Agent): boolean {
  return [model, ...Object.values(variants).map((each) => each.model)].some((each) => typeof each === "function");
}
