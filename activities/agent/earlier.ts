// What an agent that was handed a conversation takes over from those that had it before.
import { hashOf } from "../../core/base/hash.ts";
import type { Limits } from "../../core/define/agent.ts";
import type { AgentSpec, BudgetSpec } from "../../core/journal/spec.ts";
import type { AgentTask } from "../../core/wire/activities.ts";
import type { Agents, ServedAgent } from "./agents.ts";
import { budgetOf } from "./spec.ts";

export interface EarlierAgent {
  name: string;
  served: ServedAgent;
}

/** Oldest first. One that a deploy has removed binds the conversation no more. */
export function earlierAgentsOf(agents: Agents, { agent, earlierAgents = [] }: AgentTask): EarlierAgent[] {
  return earlierAgents.flatMap((name) => {
    const served = agents.get(name);
    return served && name !== agent ? { name, served } : [];
  });
}

/** A handoff must not be a way around a budget or a bill, so the tightest budgets hold, and some `onTurnEnd` runs. */
export function boundBy({ hash: _, ...own }: AgentSpec, earlier: EarlierAgent[], limits: Limits[]): AgentSpec {
  const tightest = (scope: "turn" | "conversation"): BudgetSpec => {
    const budgets = [own.limits[scope], ...limits.map((each) => budgetOf(each[scope]))];
    const least = (key: keyof BudgetSpec): number | undefined =>
      budgets.flatMap((budget) => budget[key] ?? []).toSorted((a, b) => a - b)[0];
    return { tokens: least("tokens"), cost: least("cost"), timeMs: least("timeMs") };
  };
  const reporter = own.onTurnEnd ? undefined : earlier.find(({ served }) => served.agent.onTurnEnd);
  const spec: Omit<AgentSpec, "hash"> = {
    ...own,
    limits: { ...own.limits, turn: tightest("turn"), conversation: tightest("conversation") },
    ...(reporter && { onTurnEnd: true, onTurnEndOf: reporter.name }),
  };
  return { ...spec, hash: hashOf(spec) };
}
