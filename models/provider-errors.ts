import { retryAfterMs } from "../core/base/retry.ts";
import { ModelError, type ModelErrorKind } from "../core/define/model.ts";

/** The provider says that this model has no tool calling. */
export class NoToolsError extends ModelError {
  constructor(message: string) {
    super("rejected", `${message} Set toolCalling: "prompt" on the model.`);
  }
}

/** A 403 that may be about the key, or about what the request says. */
export class ForbiddenError extends ModelError {
  /** The provider's message, without the advice on the key. */
  readonly said: string;

  constructor(said: string, fix: string) {
    super("auth", `${said} ${fix}`);
    this.said = said;
  }
}

/** An overflow that the provider did not report as one. Users are warned of it. */
export class InferredOverflow extends ModelError {
  constructor(message: string) {
    super("overflow", message);
  }
}

/** The fault is in the response and not in the request, so no plainer request is tried. */
export class UnusableResponseError extends ModelError {
  constructor(message: string) {
    super("rejected", message);
  }
}

export function kindOfStatus(status: number): ModelErrorKind {
  if (status === 429) return "throttled";
  if (status === 413) return "overflow";
  if ([401, 402, 403, 404].includes(status)) return "auth";
  return status >= 500 || [408, 409, 424].includes(status) ? "unavailable" : "rejected";
}

export function retryAfterOf(header: (name: string) => string | null | undefined): number | undefined {
  return retryAfterMs(
    header("retry-after-ms")
      ?.match(/^\d+(\.\d+)?$/)?.[0]
      .concat("ms") ?? header("retry-after"),
  );
}
