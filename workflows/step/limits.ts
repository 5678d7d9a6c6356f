import { formatMs } from "../../core/base/time.ts";
import type { BudgetSpec } from "../../core/journal/spec.ts";
import { addUsage, NO_USAGE, totalTokens, type Usage } from "../../core/journal/usage.ts";
import { TurnStop } from "../errors.ts";
import { isFirstTaskAfterReset } from "../reset.ts";
import { type ConversationView, runningSince, type State, specOf, type Turn, usageOf } from "../state.ts";

export function checkSteps(conversation: ConversationView, turn: Turn): void {
  const { limits, onStepLimit } = specOf(conversation);
  const allowed = limits.steps + (onStepLimit === "summarize" ? 1 : 0);
  if (turn.steps >= allowed) throw stepLimit(conversation);
  // Each such turn has fresh limits, so a model that starts a call for every result would never stop.
  if (turn.unattended > limits.steps) {
    const chain = `Background calls have started ${limits.steps} turns in a row.`;
    throw new TurnStop("step_limit", `${chain} Send a message to go on, or raise limits.steps.`);
  }
}

/** Whether the model has used its steps, and is now only asked for an answer. */
export function isPastSteps(conversation: ConversationView, step: number): boolean {
  return step > specOf(conversation).limits.steps;
}

export function stepLimit(conversation: ConversationView): TurnStop {
  const { limits, onStepLimit } = specOf(conversation);
  const or = onStepLimit === "error" ? ', or set onStepLimit: "summarize"' : "";
  return new TurnStop(
    "step_limit",
    `The turn used its ${limits.steps} steps without an answer. Raise limits.steps${or}.`,
  );
}

export function checkBudgets(conversation: ConversationView, turn: Turn): void {
  const unpriced = specOf(conversation).models.find(({ priced }) => !priced);
  if (unpriced && conversation.state.parent?.allowance.cost !== undefined) {
    throw new TurnStop("budget", `The calling agent has a cost limit, so ${unpriced.label} needs a price.`);
  }
  const { limits } = specOf(conversation);
  if (unpriced && conversation.state.earlierAgents && (limits.turn.cost ?? limits.conversation.cost) !== undefined) {
    throw new TurnStop("budget", `The agent that handed over has a cost limit, so ${unpriced.label} needs a price.`);
  }
  for (const { name, limit, used, show, scope, fix } of measures(conversation, turn)) {
    if (used >= limit)
      throw new TurnStop("budget", `The ${scope}'s ${name} budget is spent: ${show(used)} of ${show(limit)}. ${fix}`);
  }
}

/** What each of `count` sub-agents that run at once may spend. They share tokens and cost, but not time. */
export function allowanceFor(conversation: ConversationView, turn: Turn, count: number): BudgetSpec {
  const allowance: BudgetSpec = {};
  for (const { key, limit, used } of measures(conversation, turn)) {
    const left = Math.max(0, limit - used) / (key === "timeMs" ? 1 : count);
    allowance[key] = Math.min(allowance[key] ?? Infinity, key === "tokens" ? Math.floor(left) : left);
  }
  return allowance;
}

export function spend(state: State, turn: Turn, usage: Usage): void {
  turn.usage = addUsage(turn.usage, usage);
  state.spent.usage = addUsage(state.spent.usage, usage);
  if (!isFirstTaskAfterReset()) state.unreported = addUsage(state.unreported ?? NO_USAGE, usage);
}

export function spendTime(state: State, turn: Turn): void {
  state.spent.timeMs += Date.now() - runningSince(turn);
}

const MEASURES = [
  { key: "tokens", name: "tokens", show: String },
  { key: "cost", name: "cost", show: (cost: number): string => String(Number(cost.toPrecision(6))) },
  { key: "timeMs", name: "time", show: formatMs },
] as const;

type Measure = (typeof MEASURES)[number] & { scope: string; limit: number; used: number; fix: string };

/** Each limit that applies, with how much of it is used. */
function measures(conversation: ConversationView, turn: Turn): Measure[] {
  const { limits } = specOf(conversation);
  const { spent, parent } = conversation.state;
  const elapsed = Date.now() - runningSince(turn);
  const scopes = [
    {
      scope: "turn",
      budget: limits.turn,
      usage: usageOf(turn),
      timeMs: elapsed,
      fix: (name: string) => `Raise limits.turn.${name}.`,
    },
    {
      scope: "conversation",
      budget: limits.conversation,
      usage: spent.usage,
      timeMs: spent.timeMs + elapsed,
      fix: (name: string) => `Raise limits.conversation.${name}, or start a new conversation.`,
    },
    {
      scope: "sub-agent",
      budget: parent?.allowance,
      usage: turn.usage,
      timeMs: elapsed,
      fix: () => "It is a share of its caller's.",
    },
  ];
  return scopes.flatMap(({ scope, budget, usage, timeMs, fix }) => {
    const used = { tokens: totalTokens(usage), cost: usage.cost ?? 0, timeMs };
    return MEASURES.flatMap((measure) => {
      const limit = budget?.[measure.key];
      return limit === undefined ? [] : { ...measure, scope, limit, used: used[measure.key], fix: fix(measure.name) };
    });
  });
}
