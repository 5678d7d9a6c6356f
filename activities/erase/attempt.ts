import type { Erasure, ErasureTask, Kept } from "../../core/wire/erasure.ts";
import type { Stores } from "../../stores/index.ts";
import type { Execution } from "../../temporal/visibility.ts";

/** A report lists at most this many workflow ids, and as many kept items, so that it fits in a payload. */
const LISTED = 1000;

/** One attempt at an erasure. */
export interface EraseAttempt {
  task: ErasureTask;
  taskQueue: string;
  stores: Stores;
  signal: AbortSignal;
  /** Starts as the report in the previous attempt's heartbeat. */
  report: Erasure;
  /** The runs that Temporal has been asked to delete, by run id. It does that in the background. */
  deleted: Map<string, Execution>;
  /** The ids of the schedules that have been dealt with. */
  schedules: Set<string>;
}

export function emptyReport(): Erasure {
  return {
    removed: { conversations: 0, workflowIds: [], runs: 0, blobs: 0, cachedResults: 0, schedules: 0 },
    kept: [],
  };
}

export function noteKept({ report: { kept } }: EraseAttempt, item: Kept): void {
  if (kept.length < LISTED && !kept.some(({ what, id }) => what === item.what && id === item.id)) kept.push(item);
}

export function noteConversation({ report: { removed } }: EraseAttempt, workflowId: string): void {
  if (removed.workflowIds.includes(workflowId)) return;
  removed.conversations += 1;
  if (removed.workflowIds.length < LISTED) removed.workflowIds.push(workflowId);
}
