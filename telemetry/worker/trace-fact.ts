import type { Attributes } from "@opentelemetry/api";
import { derivedSpan, parseTraceparent, type WorkflowEvent } from "../../core/wire/telemetry.ts";
import { modelAttributes, toolAttributes, usageAttributes } from "../conventions.ts";
import { UNKNOWN } from "../labels.ts";
import { below, belowTurn, giveId, markFailed, startSpan } from "../spans.ts";

/** Writes a span after the event, since no process holds one open through a turn that may take days. */
export function traceFact(workflowId: string, fact: WorkflowEvent): void {
  const shown = shownAs(fact);
  if (!shown) return;
  const { agent, turn, variant, trace } = fact;
  const place = { workflowId, agent, turn, variant };
  const parent = fact.type === "turn" ? below(parseTraceparent(trace)) : belowTurn(trace, place);
  const span = startSpan(shown.name, place, parent, { startTime: new Date(fact.from), attributes: shown.attributes });
  if (!span) return;
  const ids = derivedSpan(trace, { workflowId, turn, callId: shown.key });
  if (ids) giveId(span, ids);
  if (shown.error) markFailed(span, shown.error.type, shown.error.message);
  span.end(new Date(fact.at));
}

interface Shown {
  name: string;
  /** Tells the span from its turn's others. */
  key?: string;
  attributes: Attributes;
  error?: { type: string; message: string } | undefined;
}

function shownAs(fact: WorkflowEvent): Shown | undefined {
  if (fact.type === "turn") {
    const { error, model, steps, usage } = fact;
    const [, provider = UNKNOWN, id = UNKNOWN] = /^([^:]*):(.*)$/.exec(model ?? "") ?? [];
    const own = { "outlast.turn.outcome": error?.reason ?? "answered", "outlast.turn.steps": steps };
    return {
      name: `invoke_agent ${fact.agent}`,
      attributes: { ...modelAttributes("invoke_agent", { provider, id }), ...usageAttributes(usage), ...own },
      error: error && { type: error.reason, message: error.message },
    };
  }
  if (fact.type === "call" && fact.needsSpan) {
    const { tool = UNKNOWN, callId, status, error } = fact;
    return {
      name: `execute_tool ${tool}`,
      key: callId,
      attributes: { ...toolAttributes(tool, callId), "outlast.call.status": status },
      error: error && { type: error.kind, message: error.message },
    };
  }
  if (fact.type !== "decision") return undefined;
  const { kind, tool, callId, requestId, verdict } = fact;
  const request = { "outlast.request.id": requestId, "outlast.request.verdict": verdict };
  return {
    name: `await_${kind} ${tool}`,
    key: requestId,
    attributes: { "gen_ai.tool.name": tool, "gen_ai.tool.call.id": callId, ...request },
  };
}
