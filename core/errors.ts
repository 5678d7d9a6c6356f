import type { Duration } from "./duration.ts";

/** The base of every error that Outlast throws at a developer. Its message names the cause and the fix. */
export class OutlastError extends Error {
  override name = "OutlastError";
}

/** A mistake in the config, in an option or in the environment. */
export class ConfigError extends OutlastError {
  override name = "ConfigError";
}

/** Temporal, a worker or a store did not answer. Trying again later may work. */
export class UnavailableError extends OutlastError {
  override name = "UnavailableError";
}

export type ConversationErrorCode =
  | "invalid_input"
  | "not_found"
  | "ended"
  | "inbox_full"
  | "wrong_actor"
  | "conflict"
  | "already_answered"
  | "not_retryable"
  | "unconfirmed"
  | "reset";

/** Why a conversation does not take a message. */
export type RefusalCode = "invalid_input" | "wrong_actor" | "conflict" | "ended" | "inbox_full";

/** A conversation refused something or, for `unconfirmed`, did not say in time whether it took it. */
export class ConversationError extends OutlastError {
  override name = "ConversationError";
  readonly code: ConversationErrorCode;
  /** Set by `send`. Sending again with this id can never give a second turn. */
  readonly messageId: string | undefined;

  constructor(code: ConversationErrorCode, message: string, options: ErrorOptions & { messageId?: string } = {}) {
    super(message, options);
    this.code = code;
    this.messageId = options.messageId;
  }
}

/** Thrown by a tool whose call failed for good. The model reads the message, and nothing is retried. */
export class ToolError extends Error {
  override name = "ToolError";
}

/** Thrown by a tool to say that nothing happened, so that another attempt is safe even for a `once` effect. */
export class RetryableError extends Error {
  override name = "RetryableError";
  /** Replaces the backoff: a duration, a date, or the value of a `Retry-After` header. */
  readonly retryAfter: Duration | Date | string | null | undefined;

  constructor(message: string, options: ErrorOptions & { retryAfter?: Duration | Date | string | null } = {}) {
    super(message, options);
    this.retryAfter = options.retryAfter;
  }
}
