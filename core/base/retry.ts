import { type Duration, isDuration, toMs } from "./time.ts";

export interface RetryOptions {
  /** The most attempts, including the first. */
  attempts?: number;
  /** The wait before the second attempt. */
  delay?: Duration;
  /** Each later wait is this many times the one before. */
  factor?: number;
  /** The longest wait between two attempts. */
  maxDelay?: Duration;
}

export interface Retry {
  attempts: number;
  delayMs: number;
  factor: number;
  maxDelayMs: number;
}

export function resolveRetry(options: RetryOptions | undefined, defaults: Required<RetryOptions>): Retry {
  const maxDelayMs = toMs(options?.maxDelay ?? defaults.maxDelay);
  const delayMs = options?.delay ? toMs(options.delay) : Math.min(toMs(defaults.delay), maxDelayMs);
  return {
    attempts: options?.attempts ?? defaults.attempts,
    factor: options?.factor ?? defaults.factor,
    delayMs,
    maxDelayMs: Math.max(delayMs, maxDelayMs),
  };
}

/** The wait after `failed` attempts. */
export function backoffMs(retry: Retry, failed: number): number {
  return Math.ceil(Math.min(retry.delayMs * retry.factor ** (failed - 1), retry.maxDelayMs));
}

/** Milliseconds to wait, from a duration, a date or a `Retry-After` header. Undefined for anything else. */
export function retryAfterMs(value: Date | string | null | undefined): number | undefined {
  if (value === null || value === undefined) return undefined;
  if (isDuration(value)) return toMs(value);
  if (typeof value === "string" && /^\s*\d+(\.\d+)?\s*$/.test(value)) return Math.ceil(Number(value) * 1000);
  const wait = new Date(value).getTime() - Date.now();
  return Number.isNaN(wait) ? undefined : Math.max(0, wait);
}
