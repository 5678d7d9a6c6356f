import type { Problem } from "../../schemas.ts";

export interface Address {
  agent: string;
  id: string;
}

/** A refusal by the gateway or, with the code `unreachable`, no answer from it. */
export class ApiError extends Error {
  readonly code: string;
  readonly retryAfterMs: number;

  constructor({ code, message }: Problem, retryAfterMs = 0) {
    super(message);
    this.code = code;
    this.retryAfterMs = retryAfterMs;
  }

  /** The same request may work later. */
  get isTransient(): boolean {
    return /^(unreachable|unavailable|unconfirmed|internal|rate_limited|too_many_streams|inbox_full)$/.test(this.code);
  }

  get needsSignIn(): boolean {
    return this.code === "unauthenticated" || this.code === "token_expired";
  }
}

/** Well past the time after which the gateway itself gives up on Temporal. */
const TIMEOUT_MS = 90_000;
/** A large body gets time to cross a connection as slow as this. */
const SLOWEST_BYTES_PER_MS = 16;

/** The gateway that served this page, under whichever path it is mounted. */
export class Api {
  readonly #token: string | undefined;
  readonly #onSignedOut: (error: ApiError) => void;

  constructor(token: string | undefined, onSignedOut: (error: ApiError) => void) {
    this.#token = token;
    this.#onSignedOut = onSignedOut;
  }

  get<T>(path: string, signal?: AbortSignal): Promise<T> {
    return this.#json(path, { signal });
  }

  post<T>(path: string, body: object, signal?: AbortSignal): Promise<T> {
    const [headers, text] = [{ "content-type": "application/json" }, JSON.stringify(body)];
    return this.#json(path, { method: "POST", headers, body: text, signal }, text.length / SLOWEST_BYTES_PER_MS);
  }

  /** Resolves only to a response that is OK. */
  async fetch(path: string, init: RequestInit): Promise<Response> {
    const headers = { ...init.headers, ...(this.#token && { authorization: `Bearer ${this.#token}` }) };
    const url = `${location.origin}${location.pathname.replace(/\/$/, "")}${path}`;
    const response = await fetch(url, { ...init, headers, cache: "no-store" });
    if (response.ok) return response;
    const problem = await response.json().then(
      (body) => body?.error,
      () => undefined,
    );
    const retryAfterMs = (Number(response.headers.get("retry-after")) || 0) * 1000;
    throw this.refused(typeof problem?.code === "string" ? problem : problemOfProxy(response.status), retryAfterMs);
  }

  refused(problem: Problem, retryAfterMs?: number): ApiError {
    const error = new ApiError(problem, retryAfterMs);
    if (error.needsSignIn) this.#onSignedOut(error);
    return error;
  }

  async #json<T>(path: string, init: RequestInit, uploadMs = 0): Promise<T> {
    const signal = AbortSignal.any([
      AbortSignal.timeout(TIMEOUT_MS + Math.round(uploadMs)),
      ...(init.signal ? [init.signal] : []),
    ]);
    try {
      return await (await this.fetch(path, { ...init, signal })).json();
    } catch (error) {
      throw apiErrorOf(error);
    }
  }
}

export function pathOf({ agent, id }: Address): string {
  return `/agents/${encodeURIComponent(agent)}/conversations/${encodeURIComponent(id)}`;
}

export function apiErrorOf(error: unknown): ApiError {
  if (error instanceof ApiError) return error;
  return new ApiError({ code: "unreachable", message: "The server cannot be reached." });
}

function problemOfProxy(status: number): Problem {
  const isTransient = status >= 500 || status === 408 || status === 429;
  const code = status === 401 ? "unauthenticated" : isTransient ? "unreachable" : "refused";
  return { code, message: `The server answered with status ${status}.` };
}
