import { ActivityFailure, ApplicationFailure, isCancellation, TimeoutFailure } from "@temporalio/workflow";
import { clip } from "../../core/base/text.ts";
import { WORKER_LOST } from "../../core/journal/outcome.ts";
import type { TurnErrorReason, TurnFailure } from "../../core/journal/turn-error.ts";

/** Ends the running turn without an answer. */
export class TurnStop extends Error {
  readonly failure: TurnFailure;

  constructor(reason: TurnErrorReason, message: string, extra: Pick<TurnFailure, "rejected"> = {}) {
    super(message);
    this.failure = { reason, message: clip(message, 2000), ...extra };
  }
}

/** Why an activity failed. A cancellation, or an error of the workflow's own, is thrown on. */
export function activityFailure(error: unknown): { type: string | undefined; message: string } {
  if (isCancellation(error) || !(error instanceof ActivityFailure)) throw error;
  const { cause } = error;
  if (cause instanceof TimeoutFailure) return { type: undefined, message: WORKER_LOST };
  const type = cause instanceof ApplicationFailure ? (cause.type ?? undefined) : undefined;
  return { type, message: cause?.message ?? error.message };
}
