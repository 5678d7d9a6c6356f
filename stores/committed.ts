import { setTimeout as delay } from "node:timers/promises";
import type { Client } from "@temporalio/client";
import { timedOut } from "../core/abort.ts";
import { type Doubt, doubtIn } from "../core/doubt.ts";

/** With their pauses, these outlast the 10 s after which Temporal gives an unfinished task to another worker. */
const TRIES = 24;
const LONGEST_PAUSE_MS = 1000;

export interface Query {
  workflowId: string;
  runId: string | undefined;
  name: string;
  input: object;
  /** Makes one request under the caller's deadline. */
  send<T>(request: () => Promise<T>): Promise<T>;
}

/** Queries a run until the answer rests only on workflow tasks that completed. The workflow's `interceptors` says why. */
export async function queryCommitted(temporal: Client, query: Query): Promise<unknown> {
  const handle = temporal.workflow.getHandle(query.workflowId, query.runId);
  let stands: number | undefined;
  for (let tries = 1; tries <= TRIES; tries++) {
    try {
      return await query.send(() => handle.query(query.name, { ...query.input, stands }));
    } catch (error) {
      const doubt = doubtIn(error);
      if (!doubt) throw error;
      stands = (await isFinal(temporal, query, doubt)) ? doubt.task : undefined;
    }
    if (stands === undefined) await delay(Math.min(10 * 2 ** tries, LONGEST_PAUSE_MS));
  }
  throw timedOut("The conversation's last workflow task has not completed.");
}

/** Whether the task completed, or its run was terminated there, so that no other can take its place. */
async function isFinal(temporal: Client, { workflowId, send }: Query, { runId, task }: Doubt): Promise<boolean> {
  const target = { namespace: temporal.options.namespace, execution: { workflowId, runId }, maximumPageSize: 10 };
  let nextPageToken: Uint8Array | undefined;
  do {
    const page = await send(() =>
      temporal.workflowService.getWorkflowExecutionHistoryReverse({ ...target, nextPageToken }),
    );
    for (const event of page.history?.events ?? []) {
      if (event.workflowExecutionTerminatedEventAttributes) return true;
      if (Number(event.workflowTaskCompletedEventAttributes?.startedEventId) === task) return true;
      if (Number(event.eventId) <= task) return false;
    }
    nextPageToken = page.nextPageToken;
  } while (nextPageToken?.length);
  return false;
}
