// Reaches into the SDK to keep a query from corrupting the worker's cached copy of a run.
//
// To answer a query, the SDK applies all the history that there is: also a task that a dead worker had started, events
// whose task has not started, and an update's task, whose event ids are used again if the update is refused. If that
// copy took the next real task, it would skip events or write a history that does not replay, and wedge the run. Only
// a query moves a copy ahead like this, and the SDK gives the copy no task until the query is over.
// Checked against the SDK by test/calls/uncommitted.test.ts.

import type { temporal } from "@temporalio/proto";
import type { NativeConnection } from "@temporalio/worker";
import { LRUCache } from "lru-cache";
import { TASK_UNCOMMITTED } from "../../core/wire/conversation.ts";
import type { Guard } from "./guarded-worker.ts";

/** The SDK's id for a query that comes alone. One that comes with a task is answered only if that task completes. */
const LONE_QUERY = "legacy_query";
const PAGE_EVENTS = 10;
const RPC_MS = 3000;

type Event = temporal.api.history.v1.IHistoryEvent;
type Server = { connection: NativeConnection; namespace: string };

/** A worker's copy of a run. */
interface Copy {
  workflowId: string;
  /** The id of the last event that the workflow's code ran on. */
  ranOn?: number;
  /** Its position in the history when it last ran a real task, or when the stored history last confirmed it. */
  trusted?: string;
  /** The patches that it has replayed. */
  patches: Set<string>;
}

/** Fails a query, which drops the worker's copy of the run, unless the stored history confirms that copy. */
export function onlyCommitted(server: Server, warn: (message: string) => void): Guard {
  const copies = new Map<string, Copy>();
  // A history from 0.1.0 may end in two tasks without commands. The SDK then runs the second on its completion, not on
  // its start. The code would see one event more than it did, and might roll over early. Such a copy is dropped, and
  // this map gives the next copy the event on which the task really started.
  const taskStarts = new LRUCache<string, number>({ max: 1000 });
  return {
    async before(activation) {
      const { runId, jobs, historyLength, timestamp, isReplaying } = activation;
      const workflowId = jobs[0]?.initializeWorkflow?.workflowId;
      if (workflowId) copies.set(runId, { workflowId, patches: new Set() });
      if (jobs.some(({ removeFromCache }) => removeFromCache)) copies.delete(runId);
      const copy = copies.get(runId);
      if (!copy) return undefined;
      for (const { notifyHasPatch } of jobs) if (notifyHasPatch?.patchId) copy.patches.add(notifyHasPatch.patchId);
      const position = `${historyLength} ${timestamp?.seconds}.${timestamp?.nanos}`;
      const lastEvent = `${runId} ${historyLength}`;
      const query = jobs.find(({ queryWorkflow }) => queryWorkflow)?.queryWorkflow;
      if (!query) {
        activation.historyLength = taskStarts.get(lastEvent) ?? historyLength;
        [copy.ranOn, copy.trusted] = [activation.historyLength, isReplaying ? undefined : position];
      } else if (query.queryId === LONE_QUERY && copy.trusted !== position) {
        const events = newestFirst(server, { workflowId: copy.workflowId, runId });
        const hasRun = copy.ranOn === historyLength;
        const found = await findConfirmation(events, { last: historyLength, hasRun, patches: copy.patches }).catch(
          (error: unknown) =>
            warn(`A query of ${copy.workflowId} must be repeated, since its history could not be read: ${error}`),
        );
        if (!found) return TASK_UNCOMMITTED;
        if (hasRun && Number(found.eventId) === historyLength && found.workflowTaskCompletedEventAttributes) {
          taskStarts.set(lastEvent, Number(found.workflowTaskCompletedEventAttributes.startedEventId));
          return TASK_UNCOMMITTED;
        }
        copy.trusted = position;
      }
      return undefined;
    },
  };
}

/**
 * Finds the stored event which confirms that the copy's `last` event is committed. If the workflow's code has run on
 * that event, its task must have completed too. Undefined if nothing confirms it.
 */
async function findConfirmation(
  events: AsyncIterable<Event>,
  { last, hasRun, patches }: { last: number; hasRun: boolean } & Pick<Copy, "patches">,
): Promise<Event | undefined> {
  let isNewest = true;
  for await (const event of events) {
    // The run was ended from outside, so no task can come.
    if (event.workflowExecutionTerminatedEventAttributes || event.workflowExecutionTimedOutEventAttributes)
      return event;
    const id = Number(event.eventId);
    // A copy that replayed a task before that task had recorded its patch took the old path, and the task the new one.
    const patch = id > last ? patchIn(event) : undefined;
    if (patch !== undefined && !patches.has(patch)) return undefined;
    const completed = event.workflowTaskCompletedEventAttributes;
    if (completed && (Number(completed.startedEventId) === last || id === last)) return event;
    const isOpenTask = event.workflowTaskScheduledEventAttributes || event.workflowTaskStartedEventAttributes;
    if (id <= last) return id === last && isNewest && !isOpenTask && !hasRun ? event : undefined;
    isNewest = false;
  }
  return undefined;
}

function patchIn({ markerRecordedEventAttributes: marker }: Event): string | undefined {
  const data = marker?.markerName === "core_patch" ? marker.details?.["patch-data"]?.payloads?.[0]?.data : undefined;
  return data ? (JSON.parse(Buffer.from(data).toString()) as { id: string }).id : undefined;
}

/** A run's events from its end. Unlike a forward read, it has only those that Temporal has stored. */
async function* newestFirst(server: Server, execution: { workflowId: string; runId: string }): AsyncGenerator<Event> {
  const { connection, namespace } = server;
  let nextPageToken: Uint8Array | undefined;
  do {
    const request = { namespace, execution, maximumPageSize: PAGE_EVENTS, nextPageToken };
    const page = await connection.withDeadline(Date.now() + RPC_MS, () =>
      connection.workflowService.getWorkflowExecutionHistoryReverse(request),
    );
    yield* page.history?.events ?? [];
    nextPageToken = page.nextPageToken;
  } while (nextPageToken?.length);
}
