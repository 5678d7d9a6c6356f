import type { JsonObject } from "../../core/base/json.ts";

interface Details {
  /** Default: the protocol's usual type for the status. */
  type?: string;
  retryAfter?: number | string;
  /** More fields for an OpenAI error object. */
  fields?: JsonObject;
}

/** An error response, before a protocol gives it a shape. */
export class WireError extends Error {
  readonly status: number;
  readonly details: Details;

  constructor(status: number, message: string, details: Details = {}) {
    super(message);
    this.status = status;
    this.details = details;
  }
}

/** The request broke a rule of the real service. */
export class Refusal extends WireError {}

export function refuse(message: string): never {
  throw new Refusal(400, message);
}
