import { QueryNotRegisteredError } from "@temporalio/client";
import type { Doubts } from "../core/wire.ts";
import type { Address } from "./link.ts";
import { rpc, sleep } from "./rpc.ts";

/** With their pauses, these outlast the 10 s after which Temporal gives an unfinished task to another worker. */
const TRIES = 24;
const LONGEST_PAUSE_MS = 1000;

/** Queries a run until the answer rests only on workflow tasks that completed. The workflow's `doubtsOf` says why. */
export async function queryCommitted(
  address: Address,
  { name, input, runId, signal }: { name: string; input: object; runId: string | undefined; signal: AbortSignal },
): Promise<unknown> {
  const handle = address.session.temporal.workflow.getHandle(address.workflowId, runId);
  let lost: number | undefined;
  for (let tries = 1; ; tries++) {
    const isLast = tries === TRIES;
    try {
      const ask = () =>
        handle.query<{ doubts?: Doubts }, [object]>(name, { ...input, lost: isLast ? undefined : lost });
      const { doubts, ...answer } = await rpc(address.session, signal, ask);
      if (!doubts || isLast || (await stands(address, doubts, signal))) return answer;
      lost = doubts.task;
    } catch (error) {
      // A worker fails the query to drop its copy, and the SDK gives every failed query this class.
      if (!(error instanceof QueryNotRegisteredError) || isLast) throw error;
      lost = undefined;
    }
    await sleep(Math.min(10 * 2 ** tries, LONGEST_PAUSE_MS), signal);
  }
}

/** Whether the task completed, or its run was terminated there, so that no other can take its place. */
async function stands(
  { session, workflowId }: Address,
  { runId, task }: Doubts,
  signal: AbortSignal,
): Promise<boolean> {
  const target = { namespace: session.settings.namespace, execution: { workflowId, runId }, maximumPageSize: 10 };
  let nextPageToken: Uint8Array | undefined;
  do {
    const read = () =>
      session.temporal.workflowService.getWorkflowExecutionHistoryReverse({ ...target, nextPageToken });
    const page = await rpc(session, signal, read);
    for (const event of page.history?.events ?? []) {
      if (event.workflowExecutionTerminatedEventAttributes) return true;
      if (Number(event.workflowTaskCompletedEventAttributes?.startedEventId) === task) return true;
      if (Number(event.eventId) <= task) return false;
    }
    nextPageToken = page.nextPageToken;
  } while (nextPageToken?.length);
  return false;
}
