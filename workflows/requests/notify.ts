import { CancellationScope, log } from "@temporalio/workflow";
import { isHandedBack, type NotifyTask } from "../../core/wire/activities.ts";
import { runActivity, untilTaken } from "../activities.ts";
import { summaryOf } from "../operator/summaries.ts";
import { activityFailure } from "../step/stop.ts";

/** Runs the agent's `onRequest`. It outlives a cancel, and a failure is only logged. */
export async function notifyOf(task: NotifyTask, graceMs: number): Promise<void> {
  const { id, tool } = task.request;
  const options = { summary: summaryOf(tool), startToCloseTimeout: "90s", retry: { maximumAttempts: 8 } } as const;
  try {
    const result = await CancellationScope.nonCancellable(() =>
      untilTaken(graceMs, (offer) => runActivity("outlast.notify", task, { ...options, ...offer })),
    );
    if (isHandedBack(result)) log.warn(`onRequest did not run for ${id}: ${result.handedBack}`);
  } catch (error) {
    log.warn(`onRequest failed for ${id}, which stays open.`, { errorType: activityFailure(error).type });
  }
}
