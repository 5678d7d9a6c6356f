import { ApplicationFailure, workflowInfo } from "@temporalio/workflow";
import type { ConversationErrorCode } from "../core/errors.ts";

/** Far above any rollover, and well under the 51,200 events and 50 MB at which Temporal terminates a run. */
const FULL = { events: 20_000, bytes: 24 * 1024 * 1024 };

export function refusal(code: ConversationErrorCode, message: string): ApplicationFailure {
  return ApplicationFailure.nonRetryable(message, code);
}

/** A run cannot roll over while a call runs, so messages that are sent and cancelled without end must be stopped. */
export function historyIsFull(): boolean {
  const { historyLength, historySize } = workflowInfo();
  return historyLength > FULL.events || historySize > FULL.bytes;
}
