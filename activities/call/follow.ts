import { activityInfo } from "@temporalio/activity";
import type { CallResult, CallTask, Envelope } from "../../core/wire/activities.ts";
import type { AttemptResult } from "../../tools/call.ts";
import { expectedFailure } from "../failures.ts";
import { type Heartbeat, withHeartbeat } from "../heartbeat.ts";

/** An activity's input is fixed, so it ends after this long, and the next one has the actor's newest token. */
const RENEW_MS = 3_600_000;
const AFTER_ERROR_MS = { each: 1000, longest: 60_000 };

/**
 * One look at an MCP task. While the task runs, the attempt fails with the time of the next, and leaves its progress
 * for followers. Such a failure is no failed attempt of the call.
 */
export function followActivity(
  { mode, resume }: CallTask,
  look: (heartbeat: Heartbeat) => Promise<AttemptResult>,
): Promise<CallResult> {
  const { heartbeatDetails, attempt, scheduledTimestampMs } = activityInfo();
  const seed = { progress: (heartbeatDetails as Envelope | undefined)?.progress };
  return withHeartbeat(
    async (heartbeat): Promise<CallResult> => {
      const result = await look(heartbeat);
      const afterErrorMs =
        mode === "stop" ? undefined : Math.min(attempt * AFTER_ERROR_MS.each, AFTER_ERROR_MS.longest);
      if (result.type !== "retry") return result;
      const isOver = Date.now() >= Math.min(scheduledTimestampMs + RENEW_MS, resume?.task?.dueAt ?? 0);
      if (mode === "follow" && isOver) return { ...result, failures: [] };
      heartbeat.leave({});
      const untilDueMs = Math.max(1, (resume?.task?.dueAt ?? 0) - Date.now());
      const nextRetryDelay = afterErrorMs && Math.min(result.retryAfterMs ?? afterErrorMs, untilDueMs);
      throw expectedFailure({ type: "TaskRunning", message: result.error.message, nextRetryDelay });
    },
    { seed },
  );
}
