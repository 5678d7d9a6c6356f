import {
  ApplicationFailure,
  CancellationScope,
  isCancellation,
  scheduleLocalActivity,
  sleep,
  workflowInfo,
} from "@temporalio/workflow";
import { CALL_FAILURE, type CallResult, type CallTask, INLINE_MS, isHandedBack } from "../../core/wire/activities.ts";
import { callSummary } from "../operator/summaries.ts";

/** The history's length at the first task that this copy of the run did not replay. */
let firstLiveTask: number | undefined;

export function noteLiveTask(): void {
  const { unsafe, historyLength } = workflowInfo();
  if (!unsafe.isReplaying) firstLiveTask ??= historyLength;
}

/**
 * A call's first attempt, as a local activity. Undefined means that it came to nothing, at the cost of no attempt, and
 * that an ordinary activity must take over.
 */
export async function runInline(name: string, task: CallTask): Promise<CallResult | undefined> {
  // Temporal retries a workflow task for ever, so a tool that kills its worker would wedge the run. Such a retry is
  // always the first task of a fresh copy. A local activity's input is not recorded, so it may differ in a replay.
  const mayBeRetry = (firstLiveTask ?? Infinity) >= workflowInfo().historyLength;
  const release = pinTaskTime();
  try {
    const result = await scheduleLocalActivity<CallResult>(name, [{ ...task, declined: mayBeRetry || undefined }], {
      summary: callSummary(task),
      startToCloseTimeout: INLINE_MS,
      retry: { maximumAttempts: 1 },
    });
    return isHandedBack(result) ? undefined : result;
  } catch (error) {
    if (isCancellation(error)) throw error;
    const failure = [error, (error as Error).cause].find((each) => each instanceof ApplicationFailure);
    return failure?.type === CALL_FAILURE ? (failure.details?.[0] as CallResult) : undefined;
  } finally {
    release();
  }
}

/**
 * A query can end the task while a local activity runs. If that task has no command, a replay joins it to the next and
 * gives its entries the later time. This timer is that command. When the task is not cut short, it is cancelled before
 * it is sent, and history never shows it.
 */
function pinTaskTime(): () => void {
  const scope = new CancellationScope();
  scope.run(() => sleep("1m", { summary: "an inline call is running" })).catch(() => {});
  return () => scope.cancel();
}
