import { type WorkflowInterceptors, workflowInfo } from "@temporalio/workflow";
import { doubtMessage } from "../core/doubt.ts";

// The SDK gives each copy of a run its own copy of this module.
let last = { time: "", length: 0, isSuspect: false };
let doubted: number | undefined;

/**
 * To answer a query, a worker applies all the history that there is: also a task that a dead worker had started, and
 * events whose task has not started at all. The real task then comes out otherwise, at another time, and if this copy
 * took it, the history would no longer replay. So a copy that may be ahead of the history fails the query's whole
 * activation, which makes the worker drop it, unless the caller has seen in the history that its last task stands.
 */
export function interceptors(): WorkflowInterceptors {
  return {
    internals: [
      {
        activate(input, next) {
          const { jobs, isReplaying, timestamp } = input.activation;
          const length = input.activation.historyLength ?? 0;
          const time = `${timestamp?.seconds}.${timestamp?.nanos}`;
          const isQuery = jobs?.some(({ queryWorkflow }) => queryWorkflow) === true;
          // A query sees the events that followed the last task. With none, that task may not have completed.
          doubted = isQuery && last.isSuspect && length === last.length ? length : undefined;
          // Only the start of a task moves the clock.
          if (!isQuery && length > last.length) last = { time, length, isSuspect: isReplaying || time === last.time };
          else if (!isQuery) last = { ...last, time };
          next(input);
        },
        concludeActivation(input, next) {
          if (doubted !== undefined) throw new Error(doubtMessage({ runId: workflowInfo().runId, task: doubted }));
          return next(input);
        },
      },
    ],
  };
}

export function noteThatStands(task: unknown): void {
  if (doubted === undefined || task !== doubted) return;
  doubted = undefined;
  last.isSuspect = false;
}
