import type { NativeConnection } from "@temporalio/worker";

const PAGE_EVENTS = 16;
const RPC_MS = 5000;

export interface Run {
  workflowId: string;
  runId: string;
}

/** By the id of the event that started the workflow task. A task that is still open is left out. */
export type TaskEnds = Map<number, boolean>;

export interface Reader {
  connection: NativeConnection;
  namespace: string;
  identity: string;
}

/** Whether `identity` completed each task. The event after a task's start says so, and is near the history's end. */
export async function readTaskEnds(reader: Reader, { workflowId, runId }: Run, tasks: number[]): Promise<TaskEnds> {
  const { connection, namespace, identity } = reader;
  const oldest = Math.min(...tasks);
  const ends: TaskEnds = new Map();
  let nextPageToken: Uint8Array | undefined;
  do {
    const request = { namespace, execution: { workflowId, runId }, maximumPageSize: PAGE_EVENTS, nextPageToken };
    const page = await connection.withDeadline(Date.now() + RPC_MS, () =>
      connection.workflowService.getWorkflowExecutionHistoryReverse(request),
    );
    for (const { eventId, workflowTaskCompletedEventAttributes: completed } of page.history?.events ?? []) {
      const task = Number(eventId) - 1;
      if (tasks.includes(task)) ends.set(task, completed?.identity === identity);
      if (task <= oldest) return ends;
    }
    nextPageToken = page.nextPageToken;
  } while (nextPageToken?.length);
  return ends;
}
