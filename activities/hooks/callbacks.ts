import { activityInfo } from "@temporalio/activity";
import { Deadline, timedOut } from "../../core/base/abort.ts";
import { causeOf } from "../../core/base/text.ts";
import type { Config } from "../../core/define/config.ts";
import type { HandedBack, NotifyTask } from "../../core/wire/activities.ts";
import { type ResultTask, SCHEDULE_LIMITS } from "../../core/wire/schedule.ts";
import { expectedFailure, logDetail } from "../failures.ts";
import { withHeartbeat } from "../heartbeat.ts";
import type { Services } from "../services.ts";
import { currentRun } from "../workflow.ts";

const HOOK_MS = 30_000;

export function notify({ agents }: Services, task: NotifyTask): Promise<{ notified: true } | HandedBack> {
  return withHeartbeat(async (heartbeat) => {
    const onRequest = agents.get(task.agent)?.agent.onRequest;
    if (!onRequest) return { handedBack: `No worker has onRequest for "${task.agent}".` };
    const context = { actor: task.actor, workflowId: task.workflowId ?? currentRun().workflowId };
    try {
      const deadline = new Deadline(heartbeat.signal).in(HOOK_MS, () => timedOut("It took over 30 s."));
      await deadline.run((signal) => onRequest(task.request, { ...context, signal }));
      return { notified: true };
    } catch (error) {
      logDetail("warn", "onRequest threw", causeOf(error), error);
      throw expectedFailure({ message: causeOf(error) });
    }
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

    const { deliveryMs } = SCHEDULE_LIMITS;
    const context = { actor, idempotencyKey, workflowId: currentRun().workflowId, attempt: activityInfo().attempt };
    try {
      const deadline = new Deadline(heartbeat.signal).in(deliveryMs, () =>
        timedOut(`It took over ${deliveryMs / 1000} s.`),
      );
      await deadline.run((signal) => onResult(result, { ...context, signal }));
      return { delivered: true };
    } catch (error) {
      logDetail("warn", "onResult threw", causeOf(error), error);
      throw expectedFailure({ message: causeOf(error) });
    }
  });
}
