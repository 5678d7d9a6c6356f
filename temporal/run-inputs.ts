import type { Client } from "@temporalio/client";
import type { temporal } from "@temporalio/proto";
import { isNotFound, valueIn } from "./grpc.ts";

/** What a run was given: its first argument, and each signal's. */
export interface RunInputs<Start, Signal> {
  start: Start;
  signals: Signal[];
  taskQueue: string;
  isOpen: boolean;
}

/** Reads a run's inputs from its history. With no run id it reads the newest. Unlike a query, this needs no worker. */
export async function readInputs<Start, Signal = never>(
  temporal: Client,
  execution: { workflowId: string; runId?: string },
  signalName?: string,
): Promise<RunInputs<Start, Signal> | undefined> {
  const events = await readEvents(temporal, execution);
  const last = events?.at(-1);
  if (!events || !last) return undefined;
  if (last.workflowExecutionContinuedAsNewEventAttributes && !execution.runId)
    return readInputs(temporal, execution, signalName);
  const signalled = events.flatMap(({ workflowExecutionSignaledEventAttributes: signal }) =>
    signal && signal.signalName === signalName ? [signal] : [],
  );
  const started = events[0]?.workflowExecutionStartedEventAttributes;
  const [start, ...signals] = await Promise.all(
    [started, ...signalled].map((given) => valueIn({ temporal }, given?.input?.payloads?.[0], execution)),
  );
  const closing =
    last.workflowExecutionCompletedEventAttributes ??
    last.workflowExecutionTerminatedEventAttributes ??
    last.workflowExecutionCanceledEventAttributes ??
    last.workflowExecutionFailedEventAttributes;
  const taskQueue = started?.taskQueue?.name ?? "";
  return { start: start as Start, signals: signals as Signal[], taskQueue, isOpen: !closing };
}

async function readEvents(
  { workflowService, options: { namespace } }: Client,
  execution: { workflowId: string; runId?: string },
): Promise<temporal.api.history.v1.IHistoryEvent[] | undefined> {
  const events: temporal.api.history.v1.IHistoryEvent[] = [];
  let nextPageToken: Uint8Array | undefined;
  try {
    do {
      const request = { namespace, execution, nextPageToken, skipArchival: true };
      const page = await workflowService.getWorkflowExecutionHistory(request);
      events.push(...(page.history?.events ?? []));
      nextPageToken = page.nextPageToken;
    } while (nextPageToken?.length);
  } catch (error) {
    if (isNotFound(error)) return undefined;
    throw error;
  }
  return events;
}
