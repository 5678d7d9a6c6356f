import { OutlastError } from "../base/errors.ts";
import type { Answer } from "../views/answer.ts";

/** May gain members. */
export type TurnErrorReason =
  | "step_limit"
  | "budget"
  | "blocked"
  | "cancelled"
  | "deadline"
  | "model_failed"
  | "storage_failed"
  | "missing_file"
  | "output_limit"
  | "context_overflow"
  | "invalid_calls"
  | "invalid_output"
  | "repeating"
  | "unknown_agent"
  | "agent_failed"
  | "hook_failed"
  | "replace_failed"
  | "terminated";

export interface TurnFailure {
  reason: TurnErrorReason;
  message: string;
  /** The provider refused the request itself, so later requests leave out what may be the cause. */
  rejected?: true;
}

/** Whether a turn that ended so may go on. A user's Stop and a guardrail's verdict stand, and a failed edit is sent again. */
export function isRetryable(reason: string): boolean {
  return !["cancelled", "blocked", "terminated", "replace_failed"].includes(reason);
}

/** A turn ended without an answer. The conversation takes the next message as usual. */
export class TurnError extends OutlastError {
  override name = "TurnError";
  readonly reason: TurnErrorReason;
  /** What the turn did before it ended: its calls, steps and usage, and the text of its last reply. */
  readonly partial: Answer;

  constructor(failure: TurnFailure, partial: Answer) {
    super(failure.message);
    this.reason = failure.reason;
    this.partial = partial;
  }
}
