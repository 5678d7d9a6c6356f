import { type WorkflowInterceptors, workflowInfo } from "@temporalio/workflow";
import type { Doubts } from "../core/wire.ts";
import type { Conversation } from "./state.ts";

// The SDK gives each copy of a run its own copy of this module.
const doubted = new Set<number>();
let dropped: Error | undefined;

/**
 * A worker that replays a run for a query also runs a last task that another worker has started and may never finish.
 * That task's entries can come out otherwise when it is run again. Only the history tells whether it finished, so
 * each answer names such tasks for the client to look up, and the client names those that it found `lost`.
 */
export function doubtsOf({ journal }: Conversation, lost: unknown): { doubts?: Doubts } {
  const { historyLength, runId } = workflowInfo();
  if (journal.replayedAt === historyLength) doubted.add(historyLength);
  if (Array.isArray(lost) && lost.some((task) => doubted.has(task))) {
    dropped = new Error("This worker replayed a task that never completed, and drops its copy of the run.");
    throw dropped;
  }
  return doubted.size > 0 ? { doubts: { runId, tasks: [...doubted] } } : {};
}

/** A failed query leaves the run in the worker's cache. A failed activation does not. */
export function interceptors(): WorkflowInterceptors {
  return {
    internals: [
      {
        concludeActivation(input, next) {
          if (dropped) throw dropped;
          return next(input);
        },
      },
    ],
  };
}
