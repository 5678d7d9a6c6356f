import type { temporal } from "@temporalio/proto";
import type { NativeConnection } from "@temporalio/worker";

const PAGE_EVENTS = 10;
const RPC_MS = 3000;

export type Event = temporal.api.history.v1.IHistoryEvent;
export type Server = { connection: NativeConnection; namespace: string };

/** A run's events from its end. Unlike a forward read, it has only those that Temporal has stored. */
export async function* newestFirst(
  server: Server,
  execution: { workflowId: string; runId: string },
): AsyncGenerator<Event> {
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
