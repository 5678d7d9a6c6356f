import { context, type Span } from "@opentelemetry/api";
import type { Info } from "@temporalio/activity";
import { ApplicationFailure } from "@temporalio/common";
import { causeOf } from "../core/base/text.ts";
import type { CallError } from "../core/journal/outcome.ts";
import { CALL_FAILURE, type CallResult, type CallTask } from "../core/wire/activities.ts";
import { callContent, capturesContent, type SpanScope, toolAttributes } from "./conventions.ts";
import { instruments } from "./instruments.ts";
import { agentLabels, toolLabel } from "./labels.ts";
import { belowTurn, markFailed, safely, startSpan, within } from "./spans.ts";

/** One attempt at a tool, with a span and its time. The workflow reports how the whole call ended. */
export async function observeAttempt(
  { task, info, scope }: { task: CallTask; info: Info; scope: SpanScope },
  run: () => Promise<CallResult>,
): Promise<CallResult> {
  const parent = belowTurn(task.telemetry?.trace, scope);
  // These attempts only check a call or deliver its result, so they get no span.
  if (task.declined || task.mode === "admit" || task.mode === "deliver" || task.mode === "guard")
    return context.with(parent, run);
  const tool = info.activityType;
  const span = startSpan(`execute_tool ${tool}`, scope, parent, {
    attributes: {
      ...toolAttributes(tool, task.callId, task.policy.mcp),
      "outlast.attempt": (task.before?.failures.length ?? 0) + info.attempt,
      "outlast.call.mode": task.mode,
      "outlast.hook": task.hook,
    },
  });
  const startedAt = performance.now();
  const finish = (result: CallResult): void => {
    const labels = { ...agentLabels(scope.agent, scope.variant), tool: toolLabel(tool) };
    if (result.type === "handed_back") instruments()?.handedBack.add(1, labels);
    if (hasRun(result) && !task.mode) instruments()?.toolSeconds.record((performance.now() - startedAt) / 1000, labels);
    if (span) describe(span, task, result);
    span?.end();
  };
  try {
    const result = await within(span, run);
    safely(() => finish(result));
    return result;
  } catch (error) {
    safely(() => finish(resultIn(error)));
    throw error;
  }
}

function resultIn(error: unknown): CallResult {
  if (error instanceof ApplicationFailure && error.type === CALL_FAILURE) return error.details?.[0] as CallResult;
  return { type: "retry", error: { kind: "unavailable", message: causeOf(error) }, failures: [] };
}

/** Only calls that ran are timed. One that was refused or cached would make its tool look faster than it is. */
function hasRun(result: CallResult): boolean {
  if (result.type !== "outcome") return result.type === "retry";
  const { status, cached } = result.outcome;
  return status !== "invalid" && status !== "denied" && !cached;
}

function describe(span: Span, task: CallTask, result: CallResult): void {
  const outcome = result.type === "outcome" ? result.outcome : undefined;
  const error: CallError | undefined = result.type === "retry" ? result.error : outcome?.error;
  const unsettled = result.type === "approval" ? "needs_approval" : result.type === "retry" ? "error" : result.type;
  span.setAttributes({
    "outlast.call.status": outcome?.status ?? unsettled,
    "outlast.call.cached": outcome?.cached,
    "outlast.call.mended": outcome?.mends && true,
  });
  if (error) markFailed(span, task.policy.mcp && error.kind === "failed" ? "tool_error" : error.kind, error.message);
  if (!span.isRecording() || !capturesContent()) return;
  span.setAttributes({
    ...callContent("arguments", outcome?.input ?? task.input),
    ...callContent("result", outcome?.result),
  });
}
