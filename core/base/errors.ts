import type { Duration } from "./time.ts";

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
  | "importing"
  | "wrong_actor"
  | "conflict"
  | "already_answered"
  | "not_retryable"
  | "unconfirmed"
  | "reset";

/** The type of a refusal that lasts only a moment, so that a client sends the update again. */
export const NOT_YET = "not_yet";

/** Why a conversation refuses a message. */
export type RefusalCode =
  "invalid_input" | "wrong_actor" | "conflict" | "ended" | "inbox_full" | "not_found" | "importing";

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
  /** How long to wait, in place of the backoff: a duration, a date, or the value of a `Retry-After` header. */
  readonly retryAfter: Duration | Date | string | null | undefined;

  constructor(message: string, options: ErrorOptions & { retryAfter?: Duration | Date | string | null } = {}) {
    super(message, options);
    this.retryAfter = options.retryAfter;
  }
}

export const KEY_ERROR = "KeyError";

/** Processes disagree on keys or encryption. The error holds no user data, so Temporal gets it unencrypted. */
export class KeyError extends ConfigError {
  override name = KEY_ERROR;
}

const CANNOT_OPEN = "cannot open what is encrypted with the key";
export const WRITES_CLEAR = "would write in clear text";

export function cannotOpen(who: string, keyId: string, has: "none" | "another"): KeyError {
  const fix =
    has === "none"
      ? "Add that key to its OUTLAST_KEYS."
      : "Its OUTLAST_KEYS has another key under that id, or else the data was changed.";
  return new KeyError(`The ${who} ${CANNOT_OPEN} "${keyId}". ${fix}`);
}

/** Whether a query failed since its worker lacked a key or OUTLAST_ENCRYPT. Temporal passes on only the message. */
export function workerLacksKey(error: unknown): error is Error {
  return error instanceof Error && [CANNOT_OPEN, WRITES_CLEAR].some((why) => error.message.includes(`worker ${why}`));
}

export const LACKS_CODEC =
  "It was written through a payload codec that this process lacks. Give it the workers' dataConverter, or their config with --config.";

/** The metadata that a worker which encrypts, or has a user's codec, adds to each payload for the workflow. It is never stored. */
export const ENCRYPTS = "outlast-encrypts";
