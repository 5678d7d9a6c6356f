import { trace } from "@opentelemetry/api";
import type { Info } from "@temporalio/activity";
import type { ActivityInterceptorsFactory } from "@temporalio/worker";
import { splitWorkflowId } from "../core/base/names.ts";
import type { AgentResult, AgentTask, CallResult, CallTask } from "../core/wire/activities.ts";
import { isHandedBack } from "../core/wire/activities.ts";
import { derivedSpan, parseTraceparent, type TurnTag, traceparentOf } from "../core/wire/telemetry.ts";
import type { SpanScope } from "./conventions.ts";
import { instruments } from "./instruments.ts";
import { belowTurn, inSpan, isTracing, safely, startSpan } from "./spans.ts";
import { observeAttempt } from "./tool-calls.ts";

/** The fields that the inputs of most activities share. */
type Task = Partial<Pick<CallTask, "agent" | "turn" | "callId" | "home" | "hook" | "telemetry">>;

/** Gives each activity's log lines their conversation, and with telemetry on gives the activity its span. */
export function observeActivities(agents: ReadonlySet<string>): ActivityInterceptorsFactory {
  return ({ info }) => {
    let task: Task = {};
    return {
      inbound: {
        execute(input, next) {
          task = (input.args[0] as Task | undefined) ?? {};
          const run = (): Promise<unknown> => next(input);
          if (!isTracing() && !instruments()) return run();
          safely(() => recordQueueTime(info));
          // A client can name any agent. One that the config lacks must not become a label or the name of a span.
          return agents.has(task.agent ?? "") ? observe(info, task, run) : run();
        },
      },
      outbound: { getLogAttributes: (input, next) => next({ ...input, ...logFields(info, task) }) },
    };
  };
}

function observe(info: Info, task: Task, run: () => Promise<unknown>): Promise<unknown> {
  const { activityType } = info;
  const scope = scopeOf(info, task);
  if (activityType === "outlast.agent") {
    return observeTurnStart({ task: task as AgentTask, info, scope }, run as () => Promise<AgentResult>);
  }
  if (activityType === "outlast.hook") {
    return inSpan(startSpan(`${task.hook} ${scope.agent}`, scope, belowTurn(task.telemetry?.trace, scope)), run);
  }
  // A model's span is made where the model is known.
  if (activityType.startsWith("outlast.")) return run();
  return observeAttempt({ task: task as CallTask, info, scope }, run as () => Promise<CallResult>);
}

function recordQueueTime({ isLocal, currentAttemptScheduledTimestampMs, taskQueue }: Info): void {
  const seconds = Math.max(0, Date.now() - currentAttemptScheduledTimestampMs) / 1000;
  if (!isLocal) instruments()?.queueSeconds.record(seconds, { task_queue: taskQueue });
}

/** A call in the background has a workflow of its own, but belongs to the conversation that made it. */
function scopeOf({ workflowExecution }: Info, { home, agent, turn, telemetry }: Task): SpanScope {
  const workflowId = home?.workflowId ?? workflowExecution?.workflowId ?? "";
  return { workflowId, agent: agent ?? splitWorkflowId(workflowId).agent, turn, variant: telemetry?.variant };
}

function logFields(info: Info, task: Task): Record<string, string | undefined> {
  const { workflowId, agent, turn = "", variant } = scopeOf(info, task);
  const ids = trace.getActiveSpan()?.spanContext() ?? derivedSpan(task.telemetry?.trace, { workflowId, turn });
  const { callId } = task;
  return {
    conversation: workflowId,
    agent,
    variant,
    turn: task.turn,
    callId,
    traceId: ids?.traceId,
    spanId: ids?.spanId,
  };
}

/**
 * Resolves the agent, and adds the turn's `traceparent` to the result, so that the history records it. If the caller
 * has no span, this span becomes the trace's root. The sampler then decides once, for every worker that joins the turn.
 */
async function observeTurnStart(
  { task, info, scope }: { task: AgentTask; info: Info; scope: SpanScope },
  run: () => Promise<AgentResult>,
): Promise<AgentResult> {
  const caller = task.telemetry?.trace;
  const start = () => startSpan(`start_turn ${task.agent}`, scope, belowTurn(caller, scope));
  // A local activity only looks the agent up, and may leave the work to an ordinary one.
  const span = info.isLocal ? undefined : start();
  const result = await inSpan(span, run);
  if (isHandedBack(result) || result.needsIo) return result;
  if (!isTracing()) return { ...result, telemetry: {} };
  if (parseTraceparent(caller)) return { ...result, telemetry: { trace: caller } };

  const root = span ?? start();
  if (!span) safely(() => root?.end());
  const telemetry: TurnTag = { trace: root && traceparentOf(root.spanContext()) };
  return { ...result, telemetry };
}
