import { activityInfo } from "@temporalio/activity";
import { Deadline, timedOut } from "../../core/base/abort.ts";
import { causeOf } from "../../core/base/text.ts";
import type { Config } from "../../core/define/config.ts";
import type { TurnEnd } from "../../core/define/turn-end.ts";
import type { HandedBack, NotifyTask } from "../../core/wire/activities.ts";
import { type ResultTask, SCHEDULE_LIMITS } from "../../core/wire/schedule.ts";
import { TURN_END_LIMITS } from "../../core/wire/turn-end.ts";
import { expectedFailure, logDetail } from "../failures.ts";
import { withHeartbeat } from "../heartbeat.ts";
import type { Services } from "../services.ts";
import { currentRun } from "../workflow.ts";

const ON_REQUEST_MS = 30_000;

/** Tells the agent's `onRequest` that a request has opened. */
export function notify({ agents }: Services, task: NotifyTask): Promise<{ notified: true } | HandedBack> {
  return withHeartbeat(async (heartbeat) => {
    const onRequest = agents.get(task.agent)?.agent.onRequest;
    if (!onRequest) return { handedBack: `No worker has onRequest for "${task.agent}".` };
    const context = { actor: task.actor, workflowId: task.workflowId ?? currentRun().workflowId };
    const limits = { ms: ON_REQUEST_MS, signal: heartbeat.signal };
    await runCallback("onRequest", limits, (signal) => onRequest(task.request, { ...context, signal }));
    return { notified: true };
  });
}

/** Gives a scheduled run's result to its schedule's `onResult`, or else to its agent's. */
export function deliverRunResult(config: Config, task: ResultTask): Promise<{ delivered: boolean } | HandedBack> {
  return withHeartbeat(async (heartbeat) => {
    const { result, actor, idempotencyKey } = task;
    const schedule = task.origin === "config" ? config.schedules?.[result.schedule] : undefined;
    const agent = config.agents[task.agent];
    const onResult = schedule?.onResult ?? agent?.onResult;
    if (!onResult && agent && !task.onResult) return { delivered: false };
    if (!onResult) return { handedBack: `No worker's config has one for the schedule "${result.schedule}".` };

    const context = { actor, idempotencyKey, workflowId: currentRun().workflowId, attempt: activityInfo().attempt };
    const limits = { ms: SCHEDULE_LIMITS.deliveryMs, signal: heartbeat.signal };
    await runCallback("onResult", limits, (signal) => onResult(result, { ...context, signal }));
    return { delivered: true };
  });
}

/** Gives an ending to its agent's `onTurnEnd`. Any failure is for Temporal to retry, perhaps on another worker. */
export function deliverTurnEnd({ agents }: Services, end: TurnEnd): Promise<void> {
  return withHeartbeat(async (heartbeat) => {
    const onTurnEnd = agents.get(end.agent)?.agent.onTurnEnd;
    if (!onTurnEnd) throw expectedFailure({ message: `This worker has no onTurnEnd for "${end.agent}".` });
    const limits = { ms: TURN_END_LIMITS.timeoutMs, signal: heartbeat.signal };
    await runCallback("onTurnEnd", limits, (signal) => onTurnEnd({ ...end, attempt: activityInfo().attempt, signal }));
  });
}

async function runCallback(
  name: string,
  { ms, signal }: { ms: number; signal: AbortSignal },
  callback: (signal: AbortSignal) => unknown,
): Promise<void> {
  try {
    await new Deadline(signal).in(ms, () => timedOut(`It took over ${ms / 1000} s.`)).run(callback);
  } catch (error) {
    logDetail("warn", `${name} threw`, causeOf(error), error);
    throw expectedFailure({ message: causeOf(error) });
  }
}
