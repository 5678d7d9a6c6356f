import { ConfigError, RetryableError, ToolError } from "../../core/errors.ts";
import { causeOf } from "../../core/text.ts";

/**
 * How a request to a server went wrong. Nothing ran if it was `unsent`, `refused`, `unauthorized` or its session had
 * `expired`. It may have if the server `failed` at it, or its answer was `lost`.
 */
export class Failure extends Error {
  override name = "McpFailure";
  readonly kind: "unsent" | "refused" | "unauthorized" | "expired" | "failed" | "lost";
  readonly retryAfter: RetryableError["retryAfter"];

  constructor(kind: Failure["kind"], message: string, retryAfter?: RetryableError["retryAfter"]) {
    super(message);
    this.kind = kind;
    this.retryAfter = retryAfter;
  }
}

/** A failed call in the terms of any tool, for which a plain error leaves the outcome open. */
export function toolErrorOf(error: unknown, { server, mayHaveRun }: { server: string; mayHaveRun: boolean }): Error {
  const message = `MCP server "${server}": ${causeOf(error)}`;
  if (mayHaveRun) return new Error(message);
  if (isFinal(error)) return new ToolError(message);
  return new RetryableError(message, { retryAfter: error instanceof Failure ? error.retryAfter : undefined });
}

/** Asking again would get the same answer. */
export function isFinal(error: unknown): boolean {
  if (error instanceof Failure) return error.kind === "refused" || error.kind === "unauthorized";
  return error instanceof ConfigError;
}
