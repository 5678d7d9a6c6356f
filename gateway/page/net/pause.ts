import type { ApiError } from "./api.ts";

const BACKOFF_MS = { first: 250, most: 8000 };
const RETRY_NOW = "outlast-nudge";

/** The jitter keeps every page from coming back to a restarted gateway at once. */
export function backoffMs(failures: number, error: ApiError): number {
  const ms = Math.min(BACKOFF_MS.first * 2 ** failures, BACKOFF_MS.most) * (0.5 + Math.random() / 2);
  return Math.max(ms, error.retryAfterMs);
}

/** Ends early once there is a reason to try again: the network or the reader is back, or `retryNow` was called. */
export function pause(ms: number, signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    if (signal.aborted) return resolve();
    const over = new AbortController();
    const end = (): void => {
      clearTimeout(timer);
      over.abort();
      resolve();
    };
    const timer = ms === Infinity ? undefined : setTimeout(end, ms);
    for (const type of ["online", "visibilitychange", RETRY_NOW]) addEventListener(type, end, { signal: over.signal });
    signal.addEventListener("abort", end, { signal: over.signal });
  });
}

export function retryNow(): void {
  dispatchEvent(new Event(RETRY_NOW));
}
