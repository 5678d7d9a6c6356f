// What Temporal's server knows of a conversation. It needs no worker, so it can tell that none is at work.
import type { WorkflowExecutionDescription } from "@temporalio/client";
import { optionalTsToMs } from "@temporalio/common";
import { TITLE_MEMO_KEY } from "../../core/wire/conversation.ts";
import { PERMIT_ACTIVITY } from "../../core/wire/quota.ts";
import type { Address } from "../connection/link.ts";
import { withTimeout } from "../connection/rpc.ts";
import { isOpen, newestRun } from "../connection/runs.ts";

export interface Description {
  /** The title that `list()` shows. */
  title: string | undefined;
  /** False once it has ended, or was terminated. */
  open: boolean;
  /** It has work that no worker has taken or reported on for a few seconds. It goes on once one does. */
  stalled: boolean;
}

/** A worker takes a task within milliseconds, and heartbeats every 5.8 s. */
const LATE_MS = { task: 4000, heartbeat: 7000 };

export async function describeConversation(address: Address): Promise<Description> {
  const { session } = address;
  const now = await session.serverNow();
  const run = await withTimeout(session, (signal) => newestRun(address, signal));
  const open = isOpen(run);
  return { title: titleOf(run), open, stalled: open && dueAt(run) < now };
}

export async function readTitle(address: Address): Promise<string | undefined> {
  return titleOf(await withTimeout(address.session, (signal) => newestRun(address, signal)));
}

function titleOf({ memo }: WorkflowExecutionDescription): string | undefined {
  const title = memo?.[TITLE_MEMO_KEY];
  return typeof title === "string" ? title : undefined;
}

/** When the first of the run's pending tasks counts as late. */
function dueAt({ raw }: WorkflowExecutionDescription): number {
  const { pendingWorkflowTask: task, pendingActivities } = raw;
  const activities = (pendingActivities ?? []).map(({ activityType, lastHeartbeatTime, ...activity }) => {
    // No worker runs this one: it stands for the turn's place in its model's queue.
    if (activityType?.name === PERMIT_ACTIVITY) return Infinity;
    const [scheduled = 0, started = 0, beat] = [
      activity.scheduledTime,
      activity.lastStartedTime,
      lastHeartbeatTime,
    ].map(optionalTsToMs);
    if (started < scheduled) return scheduled + LATE_MS.task;
    return beat === undefined ? Infinity : Math.max(started, beat) + LATE_MS.heartbeat;
  });
  return Math.min((optionalTsToMs(task?.scheduledTime) ?? Infinity) + LATE_MS.task, ...activities);
}
