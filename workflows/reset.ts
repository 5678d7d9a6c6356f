// Tells the workflow's code where an operator has reset it. Temporal gives the run a new random seed at that point, in a
// replay too.
import type { WorkflowInternalsInterceptor } from "@temporalio/workflow";
import { activator } from "./activator.ts";
import { perRun } from "./per-run.ts";

const run = perRun((): { isFirstTask: boolean; listener?: () => void } => ({ isFirstTask: false }));

export function detectReset(): WorkflowInternalsInterceptor {
  let known = activator().randomnessSeed;
  return {
    activate(input, next) {
      if (known !== activator().randomnessSeed) {
        known = activator().randomnessSeed;
        run().isFirstTask = true;
        run().listener?.();
      }
      next(input);
    },
    concludeActivation(input, next) {
      run().isFirstTask = false;
      return next(input);
    },
  };
}

export function onReset(listen: () => void): void {
  run().listener = listen;
}

/** The first task after a reset gets results that the run before the reset had too. */
export function isFirstTaskAfterReset(): boolean {
  return run().isFirstTask;
}
