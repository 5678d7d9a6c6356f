import { setTimeout as delay } from "node:timers/promises";
import { LRUCache } from "lru-cache";
import { jsonBytes } from "../core/base/json.ts";

/** Readers share a snapshot for this long. */
const FRESH_MS = 2000;
/** A snapshot also stays fresh for this many times its load time, since a slow load is one that makes many calls. */
const FRESH_PER_LOAD = 4;
/** Temporal's list may lack a change for this long after it was made. */
const LAG_MS = 2000;
/** A snapshot that nobody reads for this long is dropped. The chat page polls more often. */
const KEPT_MS = 5 * 60_000;
/** The least time between two loads: of what is missing or known to have changed, and of what is only old. */
const GAP_MS = { needed: 200, routine: 500 };
/** After an idle time, as many loads may start at once as fit in this long. */
const BURST_MS = 1000;
/** A reader who could be given a snapshot waits at most about this long for a load to start. */
const WAIT_MS = 1000;
const KEPT = { bytes: 32 * 1024 * 1024, changes: 100_000 };

interface Snapshot<T> {
  value: T;
  /** When its load began. */
  at: number;
  tookMs: number;
}

/**
 * Shares the answers of Temporal's visibility API, which Temporal Cloud allows a namespace 30 calls a second. However
 * many pages poll, loads keep to a fixed pace, and a reader whose load would start late gets the last snapshot.
 */
export class Snapshots<T> {
  readonly #kept = new LRUCache<string, Snapshot<T>>({
    maxSize: KEPT.bytes,
    sizeCalculation: ({ value }, key) => jsonBytes(value) + key.length,
    ttl: KEPT_MS,
    updateAgeOnGet: true,
  });
  readonly #changedAt = new LRUCache<string, number>({ maxSize: KEPT.changes, sizeCalculation: () => 1 });
  readonly #needed: PacedLoads<T>;
  readonly #routine: PacedLoads<T>;

  constructor(closing: AbortSignal) {
    this.#needed = new PacedLoads(GAP_MS.needed, closing);
    this.#routine = new PacedLoads(GAP_MS.routine, closing);
  }

  /** `group` is whose data it is, and `query` tells their snapshots apart. */
  async read(group: string, query: unknown, load: () => Promise<T>): Promise<T> {
    const key = JSON.stringify([group, query]);
    const [now, last] = [performance.now(), this.#kept.get(key)];
    const changedAt = this.#changedAt.get(group) ?? -Infinity;
    const reload = (): Promise<T> => this.#load(key, load);
    if (!last) return this.#needed.join(key, reload, changedAt).value;
    const mayLackChange = last.at < changedAt + LAG_MS;
    const freshMs = mayLackChange ? GAP_MS.needed : Math.max(FRESH_MS, last.tookMs * FRESH_PER_LOAD);
    if (last.at >= changedAt && now - last.at < freshMs) return last.value;
    // Under a backlog, readers who have nothing yet come first.
    const loads = mayLackChange && this.#needed.lastAt < now + WAIT_MS ? this.#needed : this.#routine;
    const { value, startsAt } = loads.join(key, reload, changedAt);
    return loads === this.#routine && startsAt > now + WAIT_MS ? last.value : value;
  }

  /** The group's next readers get what is loaded after now. */
  changed(group: string): void {
    this.#changedAt.set(group, performance.now());
  }

  async #load(key: string, load: () => Promise<T>): Promise<T> {
    const at = performance.now();
    try {
      const value = await load();
      if (at > (this.#kept.peek(key)?.at ?? -Infinity))
        this.#kept.set(key, { value, at, tookMs: performance.now() - at });
      return value;
    } catch (error) {
      // Readers must hear of an outage, and not be given an ever older list.
      this.#kept.delete(key);
      throw error;
    }
  }
}

interface Load<T> {
  value: Promise<T>;
  startsAt: number;
}

/** Starts loads in order, a gap apart. */
class PacedLoads<T> {
  /** When the newest load starts. */
  lastAt = -Infinity;
  readonly #gapMs: number;
  readonly #closing: AbortSignal;
  readonly #pending = new Map<string, Load<T>>();

  constructor(gapMs: number, closing: AbortSignal) {
    this.#closing = closing;
    this.#gapMs = gapMs;
  }

  /** The key's pending load, or a new one if there is none that starts after `notBefore`. */
  join(key: string, load: () => Promise<T>, notBefore: number): Load<T> {
    const pending = this.#pending.get(key);
    if (pending && pending.startsAt >= notBefore) return pending;
    const now = performance.now();
    this.lastAt = Math.max(this.lastAt + this.#gapMs, now - BURST_MS);
    const startsAt = Math.max(now, this.lastAt);
    const due = delay(startsAt - now, undefined, { signal: this.#closing });
    const own = { startsAt, value: due.then(load, () => Promise.reject(this.#closing.reason)) };
    const forget = (): unknown => this.#pending.get(key) === own && this.#pending.delete(key);
    own.value.then(forget, forget);
    this.#pending.set(key, own);
    return own;
  }
}
