import { randomUUID } from "node:crypto";
import type { Client } from "@temporalio/client";
import proto from "@temporalio/proto";

export type History = proto.temporal.api.history.v1.IHistory;

export const HistoryProto = proto.temporal.api.history.v1.History;

/** Each run's history, oldest first. */
export async function historiesOf(temporal: Client, workflowId: string): Promise<History[]> {
  const histories: History[] = [];
  let runId: string | undefined;
  do {
    const history = await temporal.workflow.getHandle(workflowId, runId).fetchHistory();
    histories.unshift(history);
    runId = history.events?.[0]?.workflowExecutionStartedEventAttributes?.continuedExecutionRunId || undefined;
  } while (runId);
  return histories;
}

export function bytesOf(history: History): Buffer {
  return Buffer.from(HistoryProto.encode(history).finish());
}

/** All that the histories hold, payloads included, to search in. */
export function textOf(histories: History[]): string {
  return histories.map((history) => bytesOf(history).toString()).join("");
}

export function scheduledIn(histories: History[]) {
  return histories
    .flatMap(({ events }) => events ?? [])
    .flatMap((event) => event.activityTaskScheduledEventAttributes ?? []);
}

export function activityTypes(histories: History[]): string[] {
  return scheduledIn(histories).map(({ activityType }) => activityType?.name ?? "");
}

/** The messages of workflow tasks that failed in the workflow's own code, or in its replay. */
export function taskFailures(histories: History[]): string[] {
  return histories
    .flatMap(({ events }) => events ?? [])
    .flatMap(({ workflowTaskFailedEventAttributes: failed }) =>
      failed?.failure?.source ? (failed.failure.message ?? "") : [],
    );
}

/** Resets a conversation to just before a run's `nth` activity of that type, as `temporal workflow reset` does. */
export async function resetBefore(
  temporal: Client,
  workflowId: string,
  activityType: string,
  nth = 0,
  runId?: string,
): Promise<void> {
  const history = await temporal.workflow.getHandle(workflowId, runId).fetchHistory();
  const scheduled = scheduledIn([history]).filter((each) => each.activityType?.name === activityType)[nth];
  await temporal.workflowService.resetWorkflowExecution({
    namespace: "default",
    workflowExecution: { workflowId, runId },
    workflowTaskFinishEventId: scheduled!.workflowTaskCompletedEventId,
    requestId: randomUUID(),
  });
}

/** The name of the patch whose marker this event is. */
export function patchOf({ markerRecordedEventAttributes: marker }: NonNullable<History["events"]>[number]) {
  const data = marker?.details?.["patch-data"]?.payloads?.[0]?.data;
  return data ? (JSON.parse(String(data)).id as string) : undefined;
}

export const patchesIn = (histories: History[]) =>
  histories.flatMap(({ events }) => events!.flatMap((event) => patchOf(event) ?? []));
