import type { Erasure, ErasureTask, Kept } from "../../core/wire/erasure.ts";
import type { Stores } from "../../stores/index.ts";
import type { Execution } from "../../temporal/visibility.ts";

/** Of workflow ids and of things kept, so that a report fits in a payload. */
const LISTED = 1000;

/** One attempt at an erasure. */
export interface Job {
  task: ErasureTask;
  taskQueue: string;
  stores: Stores;
  signal: AbortSignal;
  /** It starts from what earlier attempts had come to. */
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

export function noteKept({ report: { kept } }: Job, item: Kept): void {
  if (kept.length < LISTED && !kept.some(({ what, id }) => what === item.what && id === item.id)) kept.push(item);
}

export function noteConversation({ report: { removed } }: Job, workflowId: string): void {
  if (removed.workflowIds.includes(workflowId)) return;
  removed.conversations += 1;
  if (removed.workflowIds.length < LISTED) removed.workflowIds.push(workflowId);
}
