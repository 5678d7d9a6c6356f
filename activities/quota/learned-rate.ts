/** A provider that has taken no request for this long is down, and no pace would help. It outlasts a minute's quota. */
const DOWN_MS = 120_000;
/** Pacing starts once this many conversations were throttled within this time, so that a stray 429 slows nobody. */
const START = { conversations: 3, withinMs: 10_000, quietPeriods: 16, leastRate: 1 };
/** Throttling is heavy if it hits this share of the requests. For pacing to start, it must be so `of` the last ones. */
const HEAVY = { share: 0.4, of: 10 };
/** A provider throttles at once, so a request that has been open for this long was taken. */
const TAKEN_AFTER_MS = 1000;
/** How long requests are held after the first throttles, to see whether any worker's were taken. */
const UNSURE_MS = TAKEN_AFTER_MS + 500;
/** How long the other workers take to hear that pacing has started, and to make themselves known. */
const JOIN_MS = 1200;
/** Requests that were on their way at a cut say nothing of the new rate. */
const ON_THEIR_WAY_MS = 300;
/** A throttle multiplies the rate by `least`. After several, it falls to the rate that got through, or by `most`. */
const CUT = { least: 0.92, most: 0.5, measuredFrom: 3 };
/** The rate grows by this share times the square of the periods since its last cut: slowly near the quota, then fast. */
const GROWTH = { share: 0.0004, most: 0.25 };
/**
 * A search multiplies the rate by `growth`, once a second at most, until throttling is heavy. It follows `afterCuts`
 * that each brought fewer than `quietPeriods`, or `refusedMs` in which nothing got through.
 */
const SEARCH = { growth: 1.5, afterCuts: 5, quietPeriods: 4, refusedMs: 2000 };
const PERIOD = { requests: 4, leastMs: 1000 };
/** Below this share of the rate, it is demand that limits the requests. */
const BINDING_SHARE = 0.7;
const FORGET_MS = 60_000;
/** The pace allows this many requests in as long as the throttling has lasted, so its end is noticed in good time. */
const LEAST_PROBES = 8;

/** What workers share. Times are in epoch milliseconds. */
export interface RateRecord {
  /** Requests a second, for the whole fleet. Unset once pacing has ended. */
  rate?: number | undefined;
  /** Periods with no throttling. */
  quiet: number;
  /** Cuts in a row that brought no quiet. */
  cuts?: number | undefined;
  /** The last cuts say nothing of a quota: the provider refused everything, or slowing down did not help. */
  isSearching?: boolean | undefined;
  cutAt: number;
  changedAt: number;
  /** When the provider last took a request. */
  takenAt: number;
}

export interface Sent {
  at: number;
  workflowId: string;
  outcome?: "taken" | "throttled" | "failed";
}

interface Moment {
  now: number;
  workers: number;
}

/** Finds the rate that a provider takes, from this worker's requests and the other workers' records. It does no I/O. */
export class LearnedRate {
  record: RateRecord = { quiet: 0, cutAt: 0, changedAt: 0, takenAt: 0 };
  #sent: Sent[] = [];
  #throttledAt = 0;
  #takenAt = 0;
  #unsureAt = 0;
  /** When this worker last saw the record change. One from before a restart is so given time to prove itself. */
  #seenAt = 0;
  /** If this worker's requests gave the first rate: its record, and the workers that they were taken to stand for. */
  #first: { cutAt: number; workers: number } | undefined;

  /** Takes another worker's record if it is the newer. A cut wins over growth that did not know of it. */
  adopt(other: RateRecord, now: number): void {
    if (!isNewer(other, this.record)) return;
    this.record = other;
    this.#seenAt = now;
  }

  begin(workflowId: string, now: number): Sent {
    if (now - (this.#sent[0]?.at ?? now) > 2 * DOWN_MS) this.#sent = this.#since(now - DOWN_MS);
    const sent = { at: now, workflowId };
    this.#sent.push(sent);
    return sent;
  }

  end(sent: Sent, outcome: Required<Sent>["outcome"], { now, workers }: Moment): void {
    sent.outcome = outcome;
    if (outcome === "taken") this.#takenAt = now;
    if (outcome !== "throttled") return;
    this.#throttledAt = now;
    const { rate, cutAt } = this.record;
    if (rate !== undefined && sent.at >= cutAt + ON_THEIR_WAY_MS) this.#cut(rate, { now, workers });
  }

  /** Starts, raises or ends the pace, if one of those is due. */
  update(now: number, workers: number): void {
    const { rate, cutAt } = this.record;
    if (rate === undefined) this.#startIfThrottled(now, workers);
    else if (this.isDown(now) || now - this.#seenAt > FORGET_MS + periodMsAt(rate))
      this.#change({ rate: undefined, cutAt: now }, now);
    else if (this.#first?.cutAt === cutAt && now < cutAt + JOIN_MS && workers > this.#first.workers) {
      this.#change({ rate: (rate * workers) / this.#first.workers }, now);
      this.#first.workers = workers;
    } else if (this.record.isSearching) this.#raiseIfTaken(rate, { now, workers });
    else this.#raiseIfQuiet(rate, { now, workers });
  }

  /** Whether requests have been failing, with none taken, for longer than a quota explains. */
  isDown(now: number): boolean {
    if (now - Math.max(this.#takenAt, this.record.takenAt) < DOWN_MS) return false;
    const recent = this.#since(now - DOWN_MS);
    return recent.length >= START.conversations && !recent.some(isNotRefused);
  }

  wasJustThrottled(now: number): boolean {
    return now - this.#throttledAt < START.withinMs;
  }

  /** Whether throttling has just begun, and it is too soon to tell a quota from an outage. */
  isUnsure(now: number): boolean {
    return this.record.rate === undefined && now - this.#unsureAt < UNSURE_MS;
  }

  #startIfThrottled(now: number, workers: number): void {
    if (!this.wasJustThrottled(now)) return;
    const ended = this.#since(now - START.withinMs).filter(({ outcome }) => outcome);
    const throttled = new Set(ended.filter(isThrottled).map(({ workflowId }) => workflowId));
    if (throttled.size < START.conversations || !isHeavy(ended.slice(-HEAVY.of))) return;
    const [first = this.#takenSince(now - DOWN_MS, now)[0]] = this.#takenSince(now - START.withinMs, now);
    if (!first) {
      if (now - this.#unsureAt > FORGET_MS) this.#unsureAt = now;
      return;
    }
    const taken = this.#takenSince(first.at, now + TAKEN_AFTER_MS / 2).length;
    const seconds = Math.max(1, (this.#throttledAt - first.at) / 1000);
    const rate = Math.max(START.leastRate, (CUT.least * taken * workers) / seconds);
    this.#takenAt = Math.max(this.#takenAt, first.at);
    // The others are throttled until they join, which must not cut the rate.
    this.#first = { cutAt: now + JOIN_MS, workers };
    this.#change({ rate, cuts: 0, isSearching: false, quiet: START.quietPeriods, cutAt: this.#first.cutAt }, now);
  }

  #cut(rate: number, { now, workers }: Moment): void {
    const windowMs = 2 * periodMsAt(rate / workers);
    const recent = this.#since(now - windowMs);
    const taken = recent.filter(isNotRefused).length;
    const isMeasured = recent.length - taken >= CUT.measuredFrom;
    const wasHeavy = isMeasured && isHeavy(recent);
    const last = recent.slice(-CUT.measuredFrom);
    const isRefusingAll = isMeasured && ![...last, ...this.#since(now - SEARCH.refusedMs)].some(isNotRefused);
    const { quiet, cuts: before = 0, isSearching: wasSearching } = this.record;
    if (wasSearching && !wasHeavy) return;
    const takenRate = isMeasured ? (taken * workers * 1000) / windowMs : rate;
    const floor = Math.min(rate, this.#leastRate({ now, workers }));
    const cut = Math.max(rate * CUT.most, Math.min(rate * CUT.least, takenRate), floor);
    const cuts = wasSearching || quiet >= SEARCH.quietPeriods ? 0 : before + (takenRate > rate * CUT.most ? 1 : 0);
    const isSearching = isRefusingAll || cuts >= SEARCH.afterCuts;
    this.#change({ rate: cut, cuts, isSearching, quiet: 0, cutAt: now }, now);
  }

  /** A quota that is counted by the clock's minute refuses everything until that ends, however slow the pace is. */
  #leastRate({ now, workers }: Moment): number {
    const halfOfTaken = (this.#takenSince(now - DOWN_MS, now).length * workers * 500) / DOWN_MS;
    const throttledForMs = now - (this.#since(now - DOWN_MS).find(isThrottled)?.at ?? 0);
    return Math.max(halfOfTaken, (LEAST_PROBES * 1000) / throttledForMs);
  }

  #raiseIfTaken(rate: number, { now, workers }: Moment): void {
    const windowMs = Math.min(now - this.record.changedAt, periodMsAt(rate));
    if (windowMs < PERIOD.leastMs) return;
    const taken = this.#takenSince(now - windowMs, now + TAKEN_AFTER_MS / 2).length * workers;
    if (!isHeavy(this.#since(now - windowMs)) && taken >= (rate * windowMs) / 2000)
      this.#change({ rate: rate * SEARCH.growth }, now);
  }

  #raiseIfQuiet(rate: number, { now, workers }: Moment): void {
    const { quiet, changedAt } = this.record;
    const periodMs = periodMsAt(rate);
    if (now - Math.max(changedAt, this.#throttledAt) < periodMs) return;
    const sent = this.#since(now - periodMs).length * workers;
    if (sent < (BINDING_SHARE * rate * periodMs) / 1000) return;
    this.#change({ rate: rate * (1 + Math.min(GROWTH.most, GROWTH.share * (quiet + 1) ** 2)), quiet: quiet + 1 }, now);
  }

  #change(changes: Partial<RateRecord>, now: number): void {
    const takenAt = Math.max(this.#takenAt, this.record.takenAt);
    this.record = { ...this.record, ...changes, changedAt: now, takenAt };
    this.#seenAt = now;
  }

  #since(time: number): Sent[] {
    return this.#sent.slice(this.#sent.findLastIndex(({ at }) => at < time) + 1);
  }

  #takenSince(time: number, now: number): Sent[] {
    return this.#since(time).filter(({ at, outcome }) => (outcome ? outcome === "taken" : now - at > TAKEN_AFTER_MS));
  }
}

export function isNewer(one: RateRecord, other: RateRecord): boolean {
  return (one.cutAt - other.cutAt || one.changedAt - other.changedAt) > 0;
}

function isNotRefused({ outcome = "taken" }: Sent): boolean {
  return outcome === "taken";
}

function isThrottled({ outcome }: Sent): boolean {
  return outcome === "throttled";
}

function isHeavy(requests: Sent[]): boolean {
  return requests.filter(isThrottled).length >= HEAVY.share * requests.length;
}

function periodMsAt(rate: number): number {
  return Math.max(PERIOD.leastMs, (PERIOD.requests / rate) * 1000);
}
