import { type WorkflowInterceptors, workflowInfo } from "@temporalio/workflow";
import type { Doubts } from "../core/wire.ts";

// The SDK gives each copy of a run its own copy of this module.
let isQuery = false;
let wasReplay = false;
/** The history's length at the last task that gave commands. */
let commandedAt: number | undefined;
let doubted: number | undefined;
let dropped: Error | undefined;

/**
 * A worker that replays a run for a query also runs a last task that another worker has started and may never finish.
 * That task's entries can come out otherwise when it is run again. Only the history tells whether it finished, so
 * each answer names such a task for the client to look up, and the client names it again if it found it `lost`.
 */
export function doubtsOf(lost: unknown): { doubts?: Doubts } {
  if (doubted === undefined) return {};
  if (lost === doubted) throw drop();
  return { doubts: { runId: workflowInfo().runId, task: doubted } };
}

/**
 * No task may go on from commands that the history does not have, so such a copy drops itself even if no client does.
 * A failed query leaves a copy in the worker's cache, and a failed activation does not.
 */
export function interceptors(): WorkflowInterceptors {
  return {
    internals: [
      {
        activate(input, next) {
          const { jobs, isReplaying, historyLength } = input.activation;
          isQuery = jobs?.some(({ queryWorkflow }) => queryWorkflow) === true;
          if (!isQuery && doubted !== undefined && doubted === commandedAt) drop();
          if (!isQuery) wasReplay = isReplaying === true;
          // A query sees the events that followed the last task. With none, that task may not have completed.
          doubted = isQuery && wasReplay && historyLength === workflowInfo().historyLength ? historyLength : undefined;
          next(input);
        },
        concludeActivation(input, next) {
          if (dropped) throw dropped;
          if (!isQuery && input.commands.length > 0) commandedAt = workflowInfo().historyLength;
          return next(input);
        },
      },
    ],
  };
}

function drop(): Error {
  dropped = new Error("This worker replayed a task that may not have completed, and drops its copy of the run.");
  return dropped;
}
