import { ConversationError, UnavailableError } from "../core/base/errors.ts";
import { causeOf } from "../core/base/text.ts";
import type { Problem } from "./schemas.ts";

const STATUS_OF = {
  invalid_input: 400,
  unauthenticated: 401,
  token_expired: 401,
  forbidden: 403,
  wrong_actor: 403,
  not_found: 404,
  ended: 409,
  conflict: 409,
  importing: 409,
  already_answered: 409,
  not_retryable: 409,
  reset: 409,
  too_large: 413,
  not_json: 415,
  rate_limited: 429,
  too_many_streams: 429,
  inbox_full: 429,
  internal: 500,
  unavailable: 503,
  unconfirmed: 503,
} as const;

/** An error whose message is meant for the caller. */
export class Refusal extends Error {
  readonly problem: Problem & { code: keyof typeof STATUS_OF };
  readonly #retryAfterS: number | undefined;

  constructor(
    code: keyof typeof STATUS_OF,
    message: string,
    { messageId, retryAfterS }: { messageId?: string | undefined; retryAfterS?: number } = {},
  ) {
    super(message);
    this.problem = { code, message, messageId };
    this.#retryAfterS = retryAfterS;
  }

  toResponse(challenge = "Bearer"): Response {
    const status = STATUS_OF[this.problem.code];
    const headers = new Headers();
    if (status === 401) headers.set("www-authenticate", challenge);
    if (status === 429 || status === 503) headers.set("retry-after", String(this.#retryAfterS ?? 1));
    return Response.json({ error: this.problem }, { status, headers });
  }
}

/** What the caller is told of an error. Outages and bugs name addresses and queues, so their text goes to the log. */
export function refusalOf(
  error: unknown,
  { seesInternals, log }: { seesInternals: boolean; log(error: unknown): void },
): Refusal {
  if (error instanceof Refusal) return error;
  if (error instanceof ConversationError && error.code !== "unconfirmed") return new Refusal(error.code, error.message);
  log(error);
  const visible = (otherwise: string): string => (seesInternals ? causeOf(error) : otherwise);
  if (error instanceof ConversationError) {
    const message = visible("The service did not confirm in time, and it may still arrive. Sending it again is safe.");
    return new Refusal("unconfirmed", message, { messageId: error.messageId });
  }
  if (error instanceof UnavailableError)
    return new Refusal("unavailable", visible("The service is not answering. Try again."));
  return new Refusal("internal", visible("The gateway failed. Its log has the cause."));
}
