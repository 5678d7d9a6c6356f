import { formatMs } from "../core/duration.ts";
import type { BudgetSpec } from "../core/spec.ts";
import { addUsage, totalTokens, type Usage } from "../core/usage.ts";
import { type Conversation, specOf, type Turn } from "./state.ts";
import { TurnStop } from "./stop.ts";

export function checkSteps(conversation: Conversation, turn: Turn): void {
  const { limits, onStepLimit } = specOf(conversation);
  const allowed = limits.steps + (onStepLimit === "summarize" ? 1 : 0);
  if (turn.steps >= allowed) throw stepLimit(conversation);
}

/** Whether the model has used its steps, and is now only asked for an answer. */
export function isPastSteps(conversation: Conversation, step: number): boolean {
  return step > specOf(conversation).limits.steps;
}

export function stepLimit(conversation: Conversation): TurnStop {
  const { limits, onStepLimit } = specOf(conversation);
  const or = onStepLimit === "error" ? ', or set onStepLimit: "summarize"' : "";
  return new TurnStop(
    "step_limit",
    `The turn used its ${limits.steps} steps without an answer. Raise limits.steps${or}.`,
  );
}

export function checkBudgets(conversation: Conversation, turn: Turn): void {
  const { limits } = specOf(conversation);
  const { spent } = conversation.state;
  const elapsed = Date.now() - turn.startedAt;
  checkBudget("turn", limits.turn, { usage: turn.usage, timeMs: elapsed });
  checkBudget("conversation", limits.conversation, { usage: spent.usage, timeMs: spent.timeMs + elapsed });
}

export function spend({ state }: Conversation, turn: Turn, usage: Usage): void {
  turn.usage = addUsage(turn.usage, usage);
  state.spent.usage = addUsage(state.spent.usage, usage);
}

function checkBudget(scope: string, budget: BudgetSpec, { usage, timeMs }: { usage: Usage; timeMs: number }): void {
  const measures = [
    { name: "tokens", limit: budget.tokens, used: totalTokens(usage), show: String },
    { name: "cost", limit: budget.cost, used: usage.cost ?? 0, show: (cost: number) => Number(cost.toPrecision(6)) },
    { name: "time", limit: budget.timeMs, used: timeMs, show: formatMs },
  ];
  for (const { name, limit, used, show } of measures) {
    if (limit === undefined || used < limit) continue;
    const fix = `Raise limits.${scope}.${name}${scope === "turn" ? "" : ", or start a new conversation"}.`;
    throw new TurnStop("budget", `The ${scope}'s ${name} budget is spent: ${show(used)} of ${show(limit)}. ${fix}`);
  }
}
