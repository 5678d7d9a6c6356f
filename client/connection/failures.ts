import { ApplicationFailure, isGrpcServiceError, WorkflowUpdateFailedError } from "@temporalio/client";
import { isTimeout } from "../../core/base/abort.ts";
import { ConversationError, type ConversationErrorCode, NOT_YET } from "../../core/base/errors.ts";
import { GRPC, grpcCodeOf } from "../../temporal/grpc.ts";

/** Cancelled, unknown, deadline exceeded, resource exhausted, failed precondition, aborted, internal, unavailable. */
const TRANSIENT_CODES = [1, 2, 4, 8, 9, 10, 13, 14];
/** Temporal's failure types for an update that a closing run left unanswered, and ours for one that came too early. */
const TO_SEND_AGAIN = ["UnprocessedUpdate", "AcceptedUpdateCompletedWorkflow", NOT_YET];
const REFUSALS: readonly string[] = [
  "invalid_input",
  "not_found",
  "ended",
  "inbox_full",
  "importing",
  "wrong_actor",
  "conflict",
  "already_answered",
  "not_retryable",
] satisfies ConversationErrorCode[];

/** Whether asking again may work: the server or a worker is away or busy, or the run was just rolling over. */
export function isTransient(error: unknown): boolean {
  return (
    isTimeout(error) ||
    TRANSIENT_CODES.includes(grpcCodeOf(error) ?? 0) ||
    TO_SEND_AGAIN.includes(failureIn(error)?.type ?? "")
  );
}

export function isInvalid(error: unknown): boolean {
  return grpcCodeOf(error) === GRPC.invalidArgument;
}

export function noConversation(workflowId: string): ConversationError {
  const why = "It has had no message yet, was deleted, or ended longer ago than Temporal's retention.";
  return new ConversationError("not_found", `There is no conversation ${JSON.stringify(workflowId)}. ${why}`);
}

/** A conversation that was terminated before any worker took it up. Temporal cannot query one. */
export class NeverRanError extends ConversationError {
  constructor(workflowId: string) {
    super("ended", `${workflowId} was terminated before a worker ran it. Use a new conversation id.`);
  }
}

/** Temporal gives this the same code as a query that came too early, so only its words tell them apart. */
export function neverRan(error: unknown): boolean {
  if (isGrpcServiceError(error)) return error.details.includes("closed before WorkflowTaskStarted");
  return error instanceof Error && neverRan(error.cause);
}

/** What the workflow said, if it refused an update. */
export function refusalIn(error: unknown, messageId?: string): ConversationError | undefined {
  const cause = failureIn(error);
  if (!cause || !REFUSALS.includes(cause.type ?? "")) return undefined;
  return new ConversationError(cause.type as ConversationErrorCode, cause.message, { messageId });
}

function failureIn(error: unknown): ApplicationFailure | undefined {
  const cause = error instanceof WorkflowUpdateFailedError ? error.cause : undefined;
  return cause instanceof ApplicationFailure ? cause : undefined;
}
