import type { CallStatus } from "../../core/journal/outcome.ts";
import type { Decision } from "../../core/journal/request.ts";
import type { TurnErrorReason } from "../../core/journal/turn-error.ts";
import { totalTokens } from "../../core/journal/usage.ts";
import type { WorkflowEvent } from "../../core/wire/telemetry.ts";
import type { Instruments } from "../instruments.ts";
import { type AgentLabels, agentLabels, countOneOf, toolLabel } from "../labels.ts";

type EventOf<Type> = Extract<WorkflowEvent, { type: Type }>;

/** These start at 0. Any other reason gets its series when it first happens. */
const OUTCOMES: readonly (TurnErrorReason | "answered")[] = [
  ...["answered", "step_limit", "budget", "blocked", "cancelled", "deadline", "model_failed", "output_limit"],
  ...["context_overflow", "invalid_calls", "invalid_output", "repeating", "agent_failed", "hook_failed"],
] as const;
const STATUSES: readonly CallStatus[] = ["ok", "error", "invalid", "denied", "cancelled", "unknown"];
const VERDICTS: readonly Decision["verdict"][] = ["approved", "denied", "settled", "resolved", "expired", "cancelled"];

export function countFact(meters: Instruments, fact: WorkflowEvent): void {
  const labels = agentLabels(fact.agent, fact.variant);
  if (fact.type === "turn") countTurn(meters, fact, labels);
  else if (fact.type === "call") countCall(meters, fact, labels);
  else if (fact.type === "decision") countDecision(meters, fact, labels);
  else if (fact.type === "request") meters.requests.add(1, { ...labels, tool: toolLabel(fact.tool), kind: fact.kind });
  else meters.compactions.add(1, { ...labels, method: fact.method });
}

function countTurn(meters: Instruments, { error, steps, usage, from, at }: EventOf<"turn">, labels: AgentLabels): void {
  const value = error?.reason ?? "answered";
  countOneOf(meters.turns, labels, { label: "outcome", value, known: [...OUTCOMES, value] });
  meters.turnSeconds.record((at - from) / 1000, labels);
  meters.turnSteps.record(steps, labels);
  meters.turnTokens.record(totalTokens(usage), labels);
  if (usage.cost !== undefined) meters.turnCost.record(usage.cost, labels);
}

function countCall(meters: Instruments, fact: EventOf<"call">, labels: AgentLabels): void {
  const { status, error, mended, cached } = fact;
  const own = { ...labels, tool: toolLabel(fact.tool) };
  meters.callsMended.add(Number(mended), own);
  meters.callsCached.add(Number(cached), own);
  // A call that goes on in the background counts when its result comes.
  if (status !== "running") countOneOf(meters.calls, own, { label: "status", value: status, known: STATUSES });
  if (error) meters.callErrors.add(1, { ...own, kind: error.kind });
}

function countDecision(meters: Instruments, fact: EventOf<"decision">, labels: AgentLabels): void {
  const own = { ...labels, tool: toolLabel(fact.tool), kind: fact.kind };
  countOneOf(meters.decisions, own, { label: "verdict", value: fact.verdict, known: VERDICTS });
  meters.waitSeconds.record((fact.at - fact.from) / 1000, own);
}
