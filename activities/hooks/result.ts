import { activityInfo } from "@temporalio/activity";
import { Deadline, timedOut } from "../../core/base/abort.ts";
import { causeOf } from "../../core/base/text.ts";
import type { Config } from "../../core/define/config.ts";
import type { HandedBack } from "../../core/wire/activities.ts";
import { type ResultTask, SCHEDULE_LIMITS } from "../../core/wire/schedule.ts";
import { expectedFailure, logDetail } from "../failures.ts";
import { withHeartbeat } from "../heartbeat.ts";
import { currentRun } from "../workflow.ts";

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
