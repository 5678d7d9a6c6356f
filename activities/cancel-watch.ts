// Temporal tells an activity of a cancel only in the answer to a heartbeat, and Temporal Cloud bills each of those. It
// does not bill reading a history. So the worker watches there for the moment at which a heartbeat is worth sending.
import { setTimeout as delay } from "node:timers/promises";
import type { Context } from "@temporalio/activity";
import type { Client } from "@temporalio/client";
import type { temporal } from "@temporalio/proto";
import { LRUCache } from "lru-cache";

/** The server answers an empty poll after 20 s. */
const POLL_MS = 30_000;
/** The pause after a failed poll doubles, since the server may be shedding load, and the next reads from the start. */
const RETRY_MS = { first: 1000, most: 30_000 };
const REMEMBERED_RUNS = 10_000;

type Event = temporal.api.history.v1.IHistoryEvent;
type Run = { workflowId: string; runId: string };

/** `unwanted` if it was cancelled or its run has closed. `unknown` if the history, as far as it is read, lacks it. */
export type Standing = "wanted" | "unwanted" | "unknown";

/** A worker's history polls: one for each run, shared by the run's activities. */
export class CancelWatch {
  /** A run's reader is kept between its activities, so that each event is read once. */
  readonly #readers = new LRUCache<string, RunReader>({ max: REMEMBERED_RUNS });

  /** Tells `listener` the activity's standing after each poll, until the function returned is called. */
  watch({ client, info }: Context, listener: (standing: Standing) => void): () => void {
    const run = info.workflowExecution as Run;
    const reader = this.#readers.get(run.runId) ?? new RunReader(run);
    this.#readers.set(run.runId, reader);
    return reader.listen(client, () => listener(reader.standingOf(info.activityId)));
  }
}

class RunReader {
  readonly #run: Run;
  readonly #listeners = new Set<() => void>();
  /** The activities that have not ended, by the id of the event that scheduled them. */
  readonly #open = new Map<number, { activityId: string; isCancelled: boolean }>();
  #token: Uint8Array | undefined;
  #isPolling = false;
  #isFailing = false;
  #isClosed = false;

  constructor({ workflowId, runId }: Run) {
    this.#run = { workflowId, runId };
  }

  listen(client: Client, listener: () => void): () => void {
    this.#listeners.add(listener);
    listener();
    if (!this.#isPolling) void this.#pollWhileHeard(client);
    return () => this.#listeners.delete(listener);
  }

  standingOf(activityId: string): Standing {
    if (this.#isClosed) return "unwanted";
    const activity = [...this.#open.values()].findLast((each) => each.activityId === activityId);
    if (activity?.isCancelled) return "unwanted";
    return activity && !this.#isFailing ? "wanted" : "unknown";
  }

  async #pollWhileHeard(client: Client): Promise<void> {
    this.#isPolling = true;
    let retryMs = RETRY_MS.first;
    while (this.#listeners.size > 0 && !this.#isClosed) {
      this.#isFailing = await this.#poll(client).then(
        () => false,
        () => true,
      );
      for (const listener of this.#listeners) listener();
      if (!this.#isFailing) continue;
      await delay(retryMs * (1 - Math.random() / 2), undefined, { ref: false });
      retryMs = Math.min(2 * retryMs, RETRY_MS.most);
    }
    this.#isPolling = false;
  }

  async #poll(client: Client): Promise<void> {
    const { namespace } = client.options;
    const request = { namespace, execution: this.#run, waitNewEvent: true, skipArchival: true };
    // The token may be what failed. Starting again also brings an answer at once, which ends the quick heartbeats.
    if (this.#isFailing) this.#forget();
    const page = await client.withDeadline(Date.now() + POLL_MS, () =>
      client.workflowService.getWorkflowExecutionHistory({ ...request, nextPageToken: this.#token }),
    );
    for (const event of page.history?.events ?? []) this.#apply(event);
    // A copy, since the token is a slice of the whole page.
    this.#token = Uint8Array.from(page.nextPageToken ?? []);
    this.#isClosed = this.#token.length === 0;
  }

  #forget(): void {
    this.#token = undefined;
    this.#open.clear();
  }

  #apply(event: Event): void {
    const activityId = event.activityTaskScheduledEventAttributes?.activityId;
    if (activityId) this.#open.set(Number(event.eventId), { activityId, isCancelled: false });
    const cancelled = this.#open.get(Number(event.activityTaskCancelRequestedEventAttributes?.scheduledEventId));
    if (cancelled) cancelled.isCancelled = true;
    const ended =
      event.activityTaskCompletedEventAttributes ??
      event.activityTaskFailedEventAttributes ??
      event.activityTaskTimedOutEventAttributes ??
      event.activityTaskCanceledEventAttributes;
    if (ended) this.#open.delete(Number(ended.scheduledEventId));
  }
}
