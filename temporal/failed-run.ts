import { ApplicationFailure, WorkflowFailedError } from "@temporalio/client";

/** What a run with no answer left in its failure. Any other error is thrown on. */
export function detailOfFailedRun<Detail>(error: unknown): Detail | undefined {
  if (!(error instanceof WorkflowFailedError)) throw error;
  return error.cause instanceof ApplicationFailure ? (error.cause.details?.[0] as Detail | undefined) : undefined;
}
