import type { NativeConnection } from "@temporalio/worker";
import { DOUBT } from "../core/doubt.ts";
import type { Activation, Guard } from "./guarded-worker.ts";

const RPC_MS = 3000;

/** How far a worker's copy of a run has come. `length` is the id of the last event that it has applied. */
interface Copy {
  workflowId: string;
  time: string;
  length: number;
  isSuspect: boolean;
}

/**
 * To answer a query, a worker applies all the history that there is: also a task that a dead worker had started, and
 * events whose task has not started at all. The real task then comes out otherwise, at another time, and if this copy
 * took it, the history would no longer replay. So a copy that may be ahead of the history answers only once Temporal
 * has confirmed its last task. Otherwise it is dropped, and the query fails.
 */
export function onlyCommitted(connection: NativeConnection, namespace: string): Guard {
  const copies = new Map<string, Copy>();
  return {
    async before(activation) {
      const { runId, jobs, historyLength } = activation;
      const workflowId = jobs[0]?.initializeWorkflow?.workflowId;
      if (workflowId) copies.set(runId, { workflowId, time: "", length: 0, isSuspect: false });
      if (jobs.some(({ removeFromCache }) => removeFromCache)) copies.delete(runId);
      const copy = copies.get(runId);
      if (!copy) return undefined;
      if (!jobs.some(({ queryWorkflow }) => queryWorkflow)) return void advance(copy, activation);
      // A query sees the events that followed the last task. With none, that task may not have completed.
      if (!copy.isSuspect || historyLength !== copy.length) return undefined;
      copy.isSuspect = !(await isFinal(copy, { connection, namespace, runId }).catch(() => false));
      return copy.isSuspect ? DOUBT : undefined;
    },
  };
}

function advance(copy: Copy, { historyLength: length, isReplaying, timestamp }: Activation): void {
  const time = `${timestamp?.seconds}.${timestamp?.nanos}`;
  // Only the start of a task moves the clock.
  if (length > copy.length) Object.assign(copy, { length, isSuspect: isReplaying || time === copy.time });
  copy.time = time;
}

/** Whether the copy's last task completed, or its run was ended from outside, so that no other can take its place. */
async function isFinal(
  { workflowId, length: task }: Copy,
  { connection, namespace, runId }: { connection: NativeConnection; namespace: string; runId: string },
): Promise<boolean> {
  const target = { namespace, execution: { workflowId, runId }, maximumPageSize: 10 };
  const deadline = Date.now() + RPC_MS;
  let nextPageToken: Uint8Array | undefined;
  do {
    const page = await connection.withDeadline(deadline, () =>
      connection.workflowService.getWorkflowExecutionHistoryReverse({ ...target, nextPageToken }),
    );
    for (const event of page.history?.events ?? []) {
      if (event.workflowExecutionTerminatedEventAttributes || event.workflowExecutionTimedOutEventAttributes)
        return true;
      if (Number(event.workflowTaskCompletedEventAttributes?.startedEventId) === task) return true;
      if (Number(event.eventId) <= task) return false;
    }
    nextPageToken = page.nextPageToken;
  } while (nextPageToken?.length);
  return false;
}
