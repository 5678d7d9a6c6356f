import {
  ActivityFailure,
  type ActivityOptions,
  ApplicationFailure,
  scheduleActivity,
  TimeoutFailure,
} from "@temporalio/workflow";
import { backoffMs } from "../../core/base/retry.ts";
import { clip } from "../../core/base/text.ts";
import { formatMs } from "../../core/base/time.ts";
import { failure, failuresThrough, unknownOutcome, withFailures, withNote } from "../../core/journal/outcome.ts";
import type { ToolSpec } from "../../core/journal/spec.ts";
import {
  type Attempts,
  CALL_FAILURE,
  type CallResult,
  type CallTask,
  type Envelope,
  markOf,
} from "../../core/wire/activities.ts";
import { DEADLINE_SLACK_MS, retryPolicyOf, unopened } from "../activities.ts";
import { callSummary } from "../operator/summaries.ts";
import { activityFailure } from "../step/stop.ts";
import { runInline } from "./inline.ts";
import type { AttemptOptions, Job } from "./job.ts";

type Options = AttemptOptions & Pick<ActivityOptions, "allowEagerDispatch"> & { before: Attempts };

/** One activity under the tool's name. Only a cancellation is thrown: any failure becomes what it means. */
export async function runCallActivity(job: Job, options: Options): Promise<CallResult> {
  const task = taskOf(job, options);
  const isFirstOffer = options.allowEagerDispatch && !task.before && !task.mode;
  return (job.tool.inline && isFirstOffer && (await runInline(job.tool.name, task))) || runOnQueue(job, task, options);
}

async function runOnQueue(job: Job, task: CallTask, options: Options): Promise<CallResult> {
  const { tool } = job;
  const { mode, before, allowEagerDispatch } = options;
  const runsOnce = tool.effect === "once" && !mode;
  // Temporal must not retry a `once` call: the next attempt's first heartbeat could erase the mark.
  const attempts = runsOnce ? 1 : mode === "fallback" ? 2 : Math.max(1, tool.retry.attempts - before.failures.length);
  // Temporal counts from this activity's first attempt, which may not be the call's.
  const delayMs = mode ? tool.retry.delayMs : backoffMs(tool.retry, before.failures.length + 1);
  try {
    return await scheduleActivity<CallResult>(tool.name, [task], {
      activityId: task.callId,
      summary: callSummary(task),
      allowEagerDispatch,
      heartbeatTimeout: tool.heartbeatMs,
      startToCloseTimeout: tool.timeoutMs + tool.heartbeatMs + DEADLINE_SLACK_MS,
      retry: retryPolicyOf({ ...tool.retry, attempts, delayMs }),
      cancellationType: task.marks ? "WAIT_CANCELLATION_COMPLETED" : "TRY_CANCEL",
      ...queueOptionsOf(tool),
    });
  } catch (error) {
    const message = clip(activityFailure(error).message, 500);
    const { cause } = error as ActivityFailure;
    if (cause instanceof ApplicationFailure && cause.type === CALL_FAILURE) return cause.details?.[0] as CallResult;
    const unserved = untaken(tool, error, before);
    if (unserved) return unserved;
    const handedBack = unopened(error);
    // Where Temporal has retried a call with an effect, an earlier attempt may have begun it.
    if (handedBack && (!task.marks || attempts === 1)) return { type: "handed_back", ...handedBack, ...before };

    // Only a timeout shows the last heartbeat. After any other surprise, assume that the effect began.
    const last: Envelope =
      cause instanceof TimeoutFailure ? (cause.lastHeartbeatDetails ?? {}) : { mark: markOf(tool.name, task.input) };
    const made = job.turn.cancelled ? (last.failures ?? before.failures).length + 1 : before.failures.length + attempts;
    const failures = failuresThrough(made, last.failures ?? before.failures);
    const mark = task.marks ? (last.mark ?? before.mark) : undefined;
    if (runsOnce && mark) {
      const outcome = withFailures(unknownOutcome(message), failures);
      return last.holds ? { type: "outcome", outcome, holds: last.holds } : { type: "outcome", outcome, mark };
    }
    return {
      type: "retry",
      error: { kind: "unavailable", message },
      failures,
      mark,
      checkpoint: last.checkpoint ?? before.checkpoint,
    };
  }
}

function taskOf(job: Job, { approval, mode, result, before }: Options): CallTask {
  const task = job.task();
  return {
    ...task,
    input: approval ? approval.input : task.input,
    mode,
    result,
    approved: approval && true,
    marks: (job.tool.effect !== "read" && !mode) || undefined,
    before: before.failures.length > 0 ? before : undefined,
  };
}

/** Sends a call to its tool's own workers, if it has any, and bounds the wait for one. */
export function queueOptionsOf({ policy, queueMs }: ToolSpec): ActivityOptions {
  return policy.queue ? { taskQueue: policy.queue, scheduleToStartTimeout: queueMs, allowEagerDispatch: false } : {};
}

/** The end of a call that no worker took. Another attempt, or a fallback, would only wait on the same queue. */
export function untaken({ policy, queueMs = 0 }: ToolSpec, error: unknown, before: Attempts): CallResult | undefined {
  const cause = error instanceof ActivityFailure ? error.cause : undefined;
  if (!(cause instanceof TimeoutFailure) || cause.timeoutType !== "SCHEDULE_TO_START") return undefined;
  const { mark = before.mark, failures = before.failures }: Envelope = cause.lastHeartbeatDetails ?? {};
  const message = `No worker on the task queue "${policy.queue}" took the call within ${formatMs(queueMs)}.`;
  const outcome = withFailures(failure("unavailable", message), failures);
  return {
    type: "outcome",
    outcome: withNote(outcome, mark ? "It may have taken effect." : "The call changed nothing."),
  };
}
