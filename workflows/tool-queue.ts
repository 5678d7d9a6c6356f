import { ActivityFailure, type ActivityOptions, TimeoutFailure } from "@temporalio/workflow";
import { formatMs } from "../core/duration.ts";
import { failure, withFailures, withNote } from "../core/outcome.ts";
import type { ToolSpec } from "../core/spec.ts";
import type { Attempts, CallResult, Envelope } from "../core/work.ts";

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
