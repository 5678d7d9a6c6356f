import type { Attributes } from "@opentelemetry/api";
import { LRUCache } from "lru-cache";
import type { CallStatus } from "../core/journal/outcome.ts";
import type { Decision } from "../core/journal/request.ts";
import type { TurnErrorReason } from "../core/journal/turn-error.ts";
import { totalTokens } from "../core/journal/usage.ts";
import { derivedSpan, parseTraceparent, type WorkflowEvent } from "../core/wire/telemetry.ts";
import { modelAttributes, toolAttributes, usageAttributes } from "./conventions.ts";
import { type Instruments, instruments } from "./instruments.ts";
import { type AgentLabels, agentLabels, countOneOf, toolLabel, UNKNOWN } from "./labels.ts";
import { below, belowTurn, giveId, isTracing, markFailed, safely, startSpan } from "./spans.ts";

type EventOf<Type> = Extract<WorkflowEvent, { type: Type }>;

/** The series of these outcomes start at 0. Any other gets its series when it first happens. */
const OUTCOMES: readonly (TurnErrorReason | "answered")[] = [
  ...["answered", "step_limit", "budget", "blocked", "cancelled", "deadline", "model_failed", "output_limit"],
  ...["context_overflow", "invalid_calls", "invalid_output", "repeating", "agent_failed", "hook_failed"],
] as const;
const STATUSES: readonly CallStatus[] = ["ok", "error", "invalid", "denied", "cancelled", "unknown"];
const VERDICTS: readonly Decision["verdict"][] = ["approved", "denied", "settled", "resolved", "expired", "cancelled"];

/** The events that this process has emitted, by run and journal entry. */
const emitted = new LRUCache<string, true>({ max: 20_000 });

/**
 * Emits the metrics and the span of an event that a workflow reported. The workflow reports it before Temporal records
 * its task, so a task that fails and runs again reports it again. Only a repeat in the same process is dropped.
 */
export function emitEvent({ workflowId, runId }: { workflowId: string; runId: string }, event: WorkflowEvent): void {
  const meters = instruments();
  const key = `${runId} ${event.seq} ${event.type}`;
  if ((!meters && !isTracing()) || emitted.has(key)) return;
  emitted.set(key, true);
  if (meters) safely(() => countEvent(meters, event));
  safely(() => traceEvent(workflowId, event));
}

function countEvent(meters: Instruments, event: WorkflowEvent): void {
  const labels = agentLabels(event.agent, event.variant);
  if (event.type === "turn") countTurn(meters, event, labels);
  else if (event.type === "call") countCall(meters, event, labels);
  else if (event.type === "decision") countDecision(meters, event, labels);
  else if (event.type === "request")
    meters.requests.add(1, { ...labels, tool: toolLabel(event.tool), kind: event.kind });
  else meters.compactions.add(1, { ...labels, method: event.method });
}

function countTurn(meters: Instruments, { error, steps, usage, from, at }: EventOf<"turn">, labels: AgentLabels): void {
  const value = error?.reason ?? "answered";
  countOneOf(meters.turns, labels, { label: "outcome", value, known: [...OUTCOMES, value] });
  meters.turnSeconds.record((at - from) / 1000, labels);
  meters.turnSteps.record(steps, labels);
  meters.turnTokens.record(totalTokens(usage), labels);
  if (usage.cost !== undefined) meters.turnCost.record(usage.cost, labels);
}

function countCall(meters: Instruments, event: EventOf<"call">, labels: AgentLabels): void {
  const { status, error, mended, cached } = event;
  const own = { ...labels, tool: toolLabel(event.tool) };
  meters.callsMended.add(Number(mended), own);
  meters.callsCached.add(Number(cached), own);
  // A call that goes on in the background counts when its result comes.
  if (status !== "running") countOneOf(meters.calls, own, { label: "status", value: status, known: STATUSES });
  if (error) meters.callErrors.add(1, { ...own, kind: error.kind });
}

function countDecision(meters: Instruments, event: EventOf<"decision">, labels: AgentLabels): void {
  const own = { ...labels, tool: toolLabel(event.tool), kind: event.kind };
  countOneOf(meters.decisions, own, { label: "verdict", value: event.verdict, known: VERDICTS });
  meters.waitSeconds.record((event.at - event.from) / 1000, own);
}

/** Writes a span after the event, since no process holds one open through a turn that may take days. */
function traceEvent(workflowId: string, event: WorkflowEvent): void {
  const described = spanFor(event);
  if (!described) return;
  const { agent, turn, variant, trace } = event;
  const scope = { workflowId, agent, turn, variant };
  const parent = event.type === "turn" ? below(parseTraceparent(trace)) : belowTurn(trace, scope);
  const span = startSpan(described.name, scope, parent, {
    startTime: new Date(event.from),
    attributes: described.attributes,
  });
  if (!span) return;
  const ids = derivedSpan(trace, { workflowId, turn, callId: described.key });
  if (ids) giveId(span, ids);
  if (described.error) markFailed(span, described.error.type, described.error.message);
  span.end(new Date(event.at));
}

interface EventSpan {
  name: string;
  /** Gives the span an id that differs from those of its turn's other spans. */
  key?: string;
  attributes: Attributes;
  error?: { type: string; message: string } | undefined;
}

function spanFor(event: WorkflowEvent): EventSpan | undefined {
  if (event.type === "turn") {
    const { error, model, steps, usage } = event;
    const [, provider = UNKNOWN, id = UNKNOWN] = /^([^:]*):(.*)$/.exec(model ?? "") ?? [];
    const own = { "outlast.turn.outcome": error?.reason ?? "answered", "outlast.turn.steps": steps };
    return {
      name: `invoke_agent ${event.agent}`,
      attributes: { ...modelAttributes("invoke_agent", { provider, id }), ...usageAttributes(usage), ...own },
      error: error && { type: error.reason, message: error.message },
    };
  }
  if (event.type === "call" && event.needsSpan) {
    const { tool = UNKNOWN, callId, status, error } = event;
    return {
      name: `execute_tool ${tool}`,
      key: callId,
      attributes: { ...toolAttributes(tool, callId), "outlast.call.status": status },
      error: error && { type: error.kind, message: error.message },
    };
  }
  if (event.type !== "decision") return undefined;
  const { kind, tool, callId, requestId, verdict } = event;
  const request = { "outlast.request.id": requestId, "outlast.request.verdict": verdict };
  return {
    name: `await_${kind} ${tool}`,
    key: requestId,
    attributes: { "gen_ai.tool.name": tool, "gen_ai.tool.call.id": callId, ...request },
  };
}
