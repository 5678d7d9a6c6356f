import { QueryNotRegisteredError } from "@temporalio/client";
import { LRUCache } from "lru-cache";
import type { Doubts } from "../core/wire.ts";
import type { Address } from "./link.ts";
import { rpc, sleep } from "./rpc.ts";

/** With their pauses, these outlast the 10 s after which Temporal gives an unfinished task to another worker. */
const TRIES = 24;
const LONGEST_PAUSE_MS = 1000;
const completed = new LRUCache<string, true>({ max: 10_000 });

/** Queries a run until the answer rests only on workflow tasks that completed. The workflow's `doubtsOf` says why. */
export async function queryCommitted(
  address: Address,
  { name, input, runId, signal }: { name: string; input: object; runId: string | undefined; signal: AbortSignal },
): Promise<unknown> {
  const handle = address.session.temporal.workflow.getHandle(address.workflowId, runId);
  let lost: number[] | undefined;
  for (let tries = 1; ; tries++) {
    try {
      const ask = () =>
        handle.query<{ doubts?: Doubts }, [object]>(name, { ...input, lost: tries < TRIES ? lost : undefined });
      const { doubts, ...answer } = await rpc(address.session, signal, ask);
      lost = doubts && (await unfinished(address, doubts, signal));
      if (!lost?.length || tries === TRIES) return answer;
    } catch (error) {
      // A worker fails a query when its copy of the run has left the history, and then drops that copy.
      if (!(error instanceof QueryNotRegisteredError) || tries === TRIES) throw error;
      lost = undefined;
    }
    await sleep(Math.min(10 * 2 ** tries, LONGEST_PAUSE_MS), signal);
  }
}

async function unfinished({ session, workflowId }: Address, doubts: Doubts, signal: AbortSignal): Promise<number[]> {
  const { runId, tasks } = doubts;
  const open = (): number[] => tasks.filter((task) => !completed.has(`${runId}/${task}`));
  const target = { namespace: session.settings.namespace, execution: { workflowId, runId }, maximumPageSize: 10 };
  for (let nextPageToken: Uint8Array | undefined; open().length > 0; ) {
    const read = () =>
      session.temporal.workflowService.getWorkflowExecutionHistoryReverse({ ...target, nextPageToken });
    const page = await rpc(session, signal, read);
    const events = page.history?.events ?? [];
    for (const { workflowTaskCompletedEventAttributes: task } of events) {
      if (task && tasks.includes(Number(task.startedEventId))) completed.set(`${runId}/${task.startedEventId}`, true);
    }
    nextPageToken = page.nextPageToken;
    if (!nextPageToken?.length || Number(events.at(-1)?.eventId) <= Math.min(...open())) break;
  }
  return open();
}
