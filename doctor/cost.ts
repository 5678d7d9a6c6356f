import { DEFAULTS } from "../core/base/defaults.ts";
import { type Agent, limitsOf } from "../core/define/agent.ts";
import type { Model } from "../core/define/model.ts";
import { everyModelOf } from "../core/define/variants.ts";
import { NO_USAGE, withCost } from "../core/journal/usage.ts";
import { describeModel } from "../models/index.ts";

/**
 * The most that one turn can cost, or undefined if a model has no price. Every step, and a summary before each,
 * fills the most expensive model's window and writes its longest reply. Attempts that fail are not counted.
 */
export function worstCaseCost(agent: Agent): number | undefined {
  const perCall = everyModelOf(agent).map(mostForOneCall);
  if (!perCall.every((cost) => cost !== undefined)) return undefined;
  const call = Math.max(...perCall);
  const { steps = DEFAULTS.limits.steps, turn, conversation } = limitsOf(agent);
  const allSteps = steps + (agent.onStepLimit === "summarize" ? 1 : 0);
  const calls = allSteps * (agent.compaction === "window" ? 1 : 2);

  // A budget is checked before each call, so one call can pass it.
  const highestTokenPrice = Math.max(
    ...everyModelOf(agent).flatMap(({ options }) => Object.values(options.price ?? {}).map((price) => price ?? 0)),
  );
  const budgets = [turn, conversation].flatMap((budget) => [
    budget?.cost ?? Infinity,
    budget?.tokens === undefined ? Infinity : (budget.tokens * highestTokenPrice) / 1_000_000,
  ]);
  return Math.min(calls * call, Math.min(...budgets) + call);
}

function mostForOneCall(model: Model): number | undefined {
  const { contextWindow, maxTokens } = describeModel(model);
  const costs = (["inputTokens", "cacheReadTokens", "cacheWriteTokens"] as const).map(
    (kind) => withCost({ ...NO_USAGE, [kind]: contextWindow, outputTokens: maxTokens }, model.options.price).cost ?? 0,
  );
  return model.options.price && Math.max(...costs);
}
