import { type Duration, toMs } from "./duration.ts";

export interface RetryOptions {
  /** Attempts in all, the first included. */
  attempts?: number;
  /** The wait before the second attempt. */
  delay?: Duration;
  /** Each later wait is this many times the one before. */
  factor?: number;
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
