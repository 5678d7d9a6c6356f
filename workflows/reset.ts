// Tells the workflow's code where an operator has reset it. Temporal gives the run a new random seed at that point, in a
// replay too.
import type { WorkflowInternalsInterceptor } from "@temporalio/workflow";
import { activator } from "./activator.ts";

// biome-ignore lint/plugin: It lasts for one workflow task.
let isFirstTask = false;
// biome-ignore lint/plugin: Each run sets it again.
let listener: (() => void) | undefined;

export function detectReset(): WorkflowInternalsInterceptor {
  let known = activator().randomnessSeed;
  return {
    activate(input, next) {
      if (known !== activator().randomnessSeed) {
        known = activator().randomnessSeed;
        isFirstTask = true;
        listener?.();
      }
      next(input);
    },
    concludeActivation(input, next) {
      isFirstTask = false;
      return next(input);
    },
  };
}

export function onReset(listen: () => void): void {
  listener = listen;
}

/** The first task after a reset gets results that the run before the reset had too. */
export function isFirstTaskAfterReset(): boolean {
  return isFirstTask;
}
