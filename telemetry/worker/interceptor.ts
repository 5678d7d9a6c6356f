import { trace } from "@opentelemetry/api";
import type { Info } from "@temporalio/activity";
import type { ActivityInterceptorsFactory } from "@temporalio/worker";
import { splitWorkflowId } from "../../core/base/names.ts";
import type { AgentResult, AgentTask, CallResult, CallTask } from "../../core/wire/activities.ts";
import { derivedSpan } from "../../core/wire/telemetry.ts";
import { observeAttempt } from "../activity/call.ts";
import { observeTurnStart } from "../activity/turn-start.ts";
import type { Place } from "../conventions.ts";
import { instruments } from "../instruments.ts";
import { belowTurn, inSpan, isTracing, safely, startSpan } from "../spans.ts";

/** What most activities' tasks have. */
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
          safely(() => countWait(info));
          // A client can name any agent. The work is handed back, and leaves no name behind.
          return agents.has(task.agent ?? "") ? observe(info, task, run) : run();
        },
      },
      outbound: { getLogAttributes: (input, next) => next({ ...input, ...logFields(info, task) }) },
    };
  };
}

function observe(info: Info, task: Task, run: () => Promise<unknown>): Promise<unknown> {
  const { activityType } = info;
  const place = placeOf(info, task);
  if (activityType === "outlast.agent") {
    return observeTurnStart({ task: task as AgentTask, info, place }, run as () => Promise<AgentResult>);
  }
  if (activityType === "outlast.hook") {
    return inSpan(startSpan(`${task.hook} ${place.agent}`, place, belowTurn(task.telemetry?.trace, place)), run);
  }
  // A model's span is made where the model is known.
  if (activityType.startsWith("outlast.")) return run();
  return observeAttempt({ task: task as CallTask, info, place }, run as () => Promise<CallResult>);
}

function countWait({ isLocal, currentAttemptScheduledTimestampMs, taskQueue }: Info): void {
  const seconds = Math.max(0, Date.now() - currentAttemptScheduledTimestampMs) / 1000;
  if (!isLocal) instruments()?.queueSeconds.record(seconds, { task_queue: taskQueue });
}

/** A call in the background has a workflow of its own, but belongs to the conversation that made it. */
function placeOf({ workflowExecution }: Info, { home, agent, turn, telemetry }: Task): Place {
  const workflowId = home?.workflowId ?? workflowExecution?.workflowId ?? "";
  return { workflowId, agent: agent ?? splitWorkflowId(workflowId).agent, turn, variant: telemetry?.variant };
}

function logFields(info: Info, task: Task): Record<string, string | undefined> {
  const { workflowId, agent, turn = "", variant } = placeOf(info, task);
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
