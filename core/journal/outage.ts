import { DEFAULTS } from "../base/defaults.ts";
import { backoffMs, resolveRetry } from "../base/retry.ts";
import { toMs } from "../base/time.ts";
import type { ModelSpec } from "./spec.ts";

/** Late in an outage, a pause is this share of the outage so far, so that an hour of attempts adds little history. */
const PAUSE_SHARE = 0.1;
/** The share of a pause that is left to chance, so that the turns of one outage do not all come back at once. */
const JITTER = 0.3;

/** A request that is throttled this often while others get through may never fit the quota. */
const MOST_EXCUSED = 20;

/** The kinds of failure of a model's attempt that come before the model is asked, while its files are loaded. */
export const STORAGE_DOWN = "storage_down";
export const MISSING_FILE = "missing_file";

export interface Failure {
  /** An index into the agent's models. */
  model: number;
  kind: string | undefined;
  retryAfterMs?: number | undefined;
}

interface Failures {
  count: number;
  /** Those that waiting does not cure, such as an unreadable reply. */
  incurable: number;
  dueAt: number;
}

/** The failed attempts at one reply or summary. It decides which model is asked next, and when. */
export class Outage {
  readonly #models: readonly ModelSpec[];
  readonly #failures = new Map<number, Failures>();
  #startedAt: number | undefined;
  #storageFailures = 0;
  #excused = 0;

  constructor(models: readonly ModelSpec[]) {
    this.#models = models;
  }

  /** With `kind`, those that count together with a failure of that kind. */
  failuresOf(model: number, kind?: string): number {
    if (kind === STORAGE_DOWN) return this.#storageFailures;
    return this.#failures.get(model)?.count ?? 0;
  }

  hasFreshBackup(model: number): boolean {
    return model + 1 < this.#models.length && this.failuresOf(model + 1) === 0;
  }

  /**
   * For a request that was throttled while others get through: whether it only queues again, and is no failure. A
   * model's own `retry`, and the attempts before a backup, count every throttle.
   */
  excuses({ model, retryAfterMs = 0 }: Failure): boolean {
    const spec = this.#models[model] as ModelSpec;
    const waitsOut = isWaitedFor(spec) && retryAfterMs <= spec.retry.maxDelayMs;
    return waitsOut && !this.hasFreshBackup(model) && ++this.#excused <= MOST_EXCUSED;
  }

  /** Records a failure. Undefined means that no model has an attempt left. */
  next(failure: Failure, now: number): { model: number; waitMs: number } | undefined {
    this.#startedAt ??= now;
    const outageMs = now - this.#startedAt;
    const { model, kind } = failure;
    const spec = this.#models[model] as ModelSpec;
    if (kind === STORAGE_DOWN) {
      // No backup would do better, and the model's own `retry` says nothing of storage.
      const patient = { retry: resolveRetry(undefined, DEFAULTS.model.retry), outageMs: toMs(DEFAULTS.model.outage) };
      const waitMs = pauseMs(patient, { ...failure, count: ++this.#storageFailures, outageMs });
      return outageMs < patient.outageMs ? { model, waitMs } : undefined;
    }
    const count = this.failuresOf(model) + 1;
    const incurable = (this.#failures.get(model)?.incurable ?? 0) + (passesWithTime(kind) ? 0 : 1);
    const waitMs = pauseMs(spec, { ...failure, count, outageMs });
    this.#failures.set(model, { count, incurable, dueAt: now + waitMs });

    if (this.hasFreshBackup(model)) {
      const asksForLong = isWaitedFor(spec) && waitMs > spec.retry.maxDelayMs;
      return count < spec.retry.attempts && !asksForLong ? { model, waitMs } : { model: model + 1, waitMs: 0 };
    }
    // With no fresh backup left, each model is asked on its own schedule, and the first to answer has the turn.
    return this.#models
      .map((_, index) => ({ model: index, waitMs: Math.max(0, (this.#failures.get(index)?.dueAt ?? 0) - now) }))
      .filter((each) => this.#hasAttempt(each.model, outageMs))
      .sort((a, b) => a.waitMs - b.waitMs)[0];
  }

  #hasAttempt(model: number, outageMs: number): boolean {
    const spec = this.#models[model] as ModelSpec;
    const { count = 0, incurable = 0 } = this.#failures.get(model) ?? {};
    // A model with no failure here spent its attempts in an earlier step, which is why the turn is on a backup.
    if (!spec.outageMs) return count > 0 && count < spec.retry.attempts;
    return outageMs < spec.outageMs && incurable < spec.retry.attempts;
  }
}

export function isWaitedFor({ outageMs }: ModelSpec): boolean {
  return Boolean(outageMs);
}

export function passesWithTime(kind: string | undefined): boolean {
  return kind === "throttled" || kind === "unavailable";
}

function pauseMs(
  spec: Pick<ModelSpec, "retry" | "outageMs">,
  failure: Failure & { count: number; outageMs: number },
): number {
  const { count, outageMs, retryAfterMs } = failure;
  const backoff = backoffMs(spec.retry, count);
  if (!spec.outageMs) return retryAfterMs ?? backoff;
  const stretched = Math.min(outageMs * PAUSE_SHARE, toMs(DEFAULTS.model.longestOutagePause));
  const jitter = JITTER * Math.random();
  return Math.ceil(Math.max(Math.max(backoff, stretched) * (1 - jitter), (retryAfterMs ?? 0) * (1 + jitter)));
}

/** The failure of a worker whose `model` is a function, in a turn that began before it was one. */
export const MODEL_CHANGED = "model_changed";
