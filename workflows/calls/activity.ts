import {
  ActivityFailure,
  type ActivityOptions,
  ApplicationFailure,
  scheduleActivity,
  TimeoutFailure,
} from "@temporalio/workflow";
import type { Json } from "../../core/base/json.ts";
import type { Retry } from "../../core/base/retry.ts";
import { clip } from "../../core/base/text.ts";
import { formatMs } from "../../core/base/time.ts";
import {
  failure,
  failuresThrough,
  unknownOutcome,
  withFailures,
  withNote,
  withWishes,
} from "../../core/journal/outcome.ts";
import type { ToolSpec } from "../../core/journal/spec.ts";
import {
  type Attempts,
  CALL_FAILURE,
  type CallResult,
  type CallTask,
  type Envelope,
  markOf,
} from "../../core/wire/activities.ts";
import { HELD_QUESTIONS_MS, pausedIn } from "../../core/wire/paused.ts";
import { activityFailure, DEADLINE_SLACK_MS, handedBackForKey, retryPolicyOf } from "../activities.ts";
import { callSummary } from "../operator/summaries.ts";
import { inDoubt } from "./doubts.ts";
import { noteSpeed, runInline, runsInline } from "./inline.ts";
import type { PreparedCall } from "./task.ts";

export interface ActivityRun
  extends Pick<CallTask, "mode" | "result" | "resume">,
    Pick<ActivityOptions, "allowEagerDispatch"> {
  /** The call needs no further approval, and runs with these arguments. */
  approval?: { input: Json };
  before: Attempts;
  /** The attempts that Temporal makes within this activity. */
  retry: Retry;
}

/** Runs one activity under the tool's name. Only a cancellation is thrown: any other failure becomes a result. */
export async function runCallActivity(prepared: PreparedCall, options: ActivityRun): Promise<CallResult> {
  const task = taskOf(prepared, options);
  const isFirstOffer = options.allowEagerDispatch && !task.before && !task.mode;
  return (
    (isFirstOffer && runsInline(prepared) && (await runInline(prepared, task))) || runOnQueue(prepared, task, options)
  );
}

async function runOnQueue(prepared: PreparedCall, task: CallTask, options: ActivityRun): Promise<CallResult> {
  const { tool, turn } = prepared;
  const { queue } = tool.policy;
  const { before, retry, allowEagerDispatch } = options;
  // An MCP call's clock stops for a question on its connection, and for a task of its server's program.
  const heldMs = tool.policy.mcp ? HELD_QUESTIONS_MS + (tool.taskMs ?? 0) : 0;
  try {
    const result = await scheduleActivity<CallResult>(tool.name, [task], {
      activityId: task.callId,
      summary: callSummary(task),
      allowEagerDispatch,
      heartbeatTimeout: tool.heartbeatMs,
      startToCloseTimeout: tool.timeoutMs + heldMs + tool.heartbeatMs + DEADLINE_SLACK_MS,
      retry: retryPolicyOf(retry),
      // The id of a task that has just begun is needed to cancel it.
      cancellationType: task.marks || tool.taskMs ? "WAIT_CANCELLATION_COMPLETED" : "TRY_CANCEL",
      ...(queue && { taskQueue: queue, scheduleToStartTimeout: tool.queueMs, allowEagerDispatch: false }),
    });
    noteSpeed(prepared, result);
    return result;
  } catch (error) {
    const message = clip(activityFailure(error).message, 500);
    const { cause } = error as ActivityFailure;
    if (cause instanceof ApplicationFailure && cause.type === CALL_FAILURE) return cause.details?.[0] as CallResult;
    const timedOut = queueTimeoutResult(tool, error, before);
    if (timedOut) return timedOut;
    const handedBack = handedBackForKey(error);
    // Where Temporal has retried a call with an effect, an earlier attempt may have begun it.
    if (handedBack && (!task.marks || retry.attempts === 1)) return { type: "handed_back", ...handedBack, ...before };

    // Only a timeout comes with the last heartbeat. After any other failure, assume that the effect began.
    const last: Envelope =
      cause instanceof TimeoutFailure ? (cause.lastHeartbeatDetails ?? {}) : { mark: markOf(tool.name, task.input) };
    const paused = tool.policy.mcp && pausedIn(last.checkpoint);
    if (paused)
      return {
        type: "outcome",
        outcome: { status: "running" },
        paused,
        holds: last.holds,
        mark: last.holds ? undefined : last.mark,
      };
    const made = turn.cancelled
      ? (last.failures ?? before.failures).length + 1
      : before.failures.length + retry.attempts;
    const failures = failuresThrough(made, last.failures ?? before.failures);
    const mark = task.marks ? (last.mark ?? before.mark) : undefined;
    if (tool.effect === "once" && mark) {
      const outcome = withWishes(withFailures(unknownOutcome(message), failures), last.wishes);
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

function taskOf(prepared: PreparedCall, { approval, mode, result, resume, before }: ActivityRun): CallTask {
  const task = prepared.task();
  return {
    ...task,
    input: approval ? approval.input : task.input,
    mode,
    result,
    resume,
    approved: approval && true,
    marks: (prepared.tool.effect !== "read" && !mode) || undefined,
    before: before.failures.length > 0 ? before : undefined,
  };
}

/** The end of a call that no worker took. Another attempt, or a fallback, would only wait on the same queue. */
function queueTimeoutResult(
  { policy, queueMs = 0 }: ToolSpec,
  error: unknown,
  before: Attempts,
): CallResult | undefined {
  const cause = error instanceof ActivityFailure ? error.cause : undefined;
  if (!(cause instanceof TimeoutFailure) || cause.timeoutType !== "SCHEDULE_TO_START") return undefined;
  const { mark = before.mark, failures = before.failures }: Envelope = cause.lastHeartbeatDetails ?? {};
  const message = `No worker on the task queue "${policy.queue}" took the call within ${formatMs(queueMs)}.`;
  const outcome = withFailures(failure("unavailable", message), failures);
  return {
    type: "outcome",
    outcome: mark
      ? inDoubt(withNote(outcome, "It may have taken effect."))
      : withNote(outcome, "The call changed nothing."),
  };
}
