// An inline call is a local activity, which saves a step one of its two round trips through the server.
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
import type { PreparedCall } from "./task.ts";

/** After this many quick calls in a row, a tool goes inline by itself. */
const QUICK_CALLS = 3;

export function runsInline({ tool, run }: PreparedCall): boolean {
  if (tool.inline) return true;
  return tool.inlineIfQuick === true && !tool.policy.mcp && (run.quickCalls.get(tool.name) ?? 0) >= QUICK_CALLS;
}

/** Counts a call's result for or against its tool. An answer from the cache says nothing of the tool's speed. */
export function noteSpeed({ tool, run: { quickCalls } }: PreparedCall, result: CallResult): void {
  const hasRun = result.type === "outcome" ? !result.outcome.cached : result.type === "retry";
  if (!tool.inlineIfQuick || !hasRun) return;
  const count = quickCalls.get(tool.name) ?? 0;
  quickCalls.set(tool.name, result.type === "outcome" && result.quick ? count + 1 : Math.min(count, 0));
}

export function noteLiveTask(run: PreparedCall["run"]): void {
  const { unsafe, historyLength } = workflowInfo();
  if (!unsafe.isReplaying) run.firstLiveTask ??= historyLength;
}

/**
 * A call's first attempt, as a local activity. Undefined means that it came to nothing, at the cost of no attempt, and
 * that an ordinary activity must take over.
 */
export async function runInline(prepared: PreparedCall, task: CallTask): Promise<CallResult | undefined> {
  const { tool, run } = prepared;
  // Temporal retries a workflow task for ever, so an inline tool that kills its worker would wedge the run. Such a
  // retry is always the first task that a worker runs after replaying, so the call is not run inline in that task.
  // A local activity's input is not recorded, so `declined` may differ in a replay.
  const mayBeRetry = (run.firstLiveTask ?? Infinity) >= workflowInfo().historyLength;
  const release = pinTaskTime();
  try {
    const summary = callSummary(task, tool.name);
    const options = { summary, startToCloseTimeout: INLINE_MS, retry: { maximumAttempts: 1 } };
    const input = { ...task, declined: mayBeRetry || undefined };
    const result = await scheduleLocalActivity<CallResult>(tool.name, [input], options);
    noteSpeed(prepared, result);
    return isHandedBack(result) ? undefined : result;
  } catch (error) {
    if (isCancellation(error)) throw error;
    const thrown = [error, (error as Error).cause].find((each) => each instanceof ApplicationFailure);
    const failed = thrown?.type === CALL_FAILURE ? (thrown.details?.[0] as CallResult) : undefined;
    if (failed) noteSpeed(prepared, failed);
    // The attempt ran out of time, so the tool does not go inline by itself again in this run.
    else run.quickCalls.set(tool.name, -Infinity);
    return failed;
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
