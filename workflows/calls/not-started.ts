import { isCancellation } from "@temporalio/workflow";
import { failure, type Outcome } from "../../core/journal/outcome.ts";

export const NOT_STARTED = failure("cancelled", "It was cancelled before it began. The call changed nothing.");

/** The outcome of a call that was cancelled while it waited for a slot or a claim. Any other error is thrown on. */
export function cancelledBeforeStart(error: unknown): Outcome {
  if (!isCancellation(error)) throw error;
  return NOT_STARTED;
}
