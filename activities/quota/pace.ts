import type { Quota } from "../../core/define/model.ts";
import type { Permit } from "../../core/wire/quota.ts";
import { LearnedRate } from "./learned-rate.ts";

/** The share of a stated quota that is aimed at. The rest absorbs the jitter between a permit and its request. */
const AIM = 0.96;
/** A place that was missed by less than this is made up for, so that the time a poll takes costs no quota. */
const CATCH_UP_MS = 500;
/** What a request is taken to cost beyond its input, until a reply has shown it. */
const FIRST_EXTRA_TOKENS = 500;
/** The weight that earlier requests keep in the measured cost, at each new one. */
const MEMORY = 0.8;

/** This worker's share of a model's quota, as evenly spaced places in time. It does no I/O. */
export class Pace {
  readonly learned = new LearnedRate();
  readonly #quota: Quota;
  /** The workers that share the quota, this one included. */
  workers = 1;
  /** When the next place is free. */
  nextAt = 0;
  /** The time that the last request took out of this worker's share. */
  spacingMs = 0;
  /** The tokens that the provider holds for this worker's open requests. */
  #reserved = { tokens: 0, requests: 0 };
  /**
   * What requests have cost, by `sizeOf` their estimate. No one ratio would do: an estimate lacks the instructions and
   * the tools before a conversation's first reply, and after it includes what the cache makes free.
   */
  readonly #costs = new Map<number, number>();
  /** What requests have cost beyond their charges. The next ones pay it. */
  #debt = 0;

  constructor(quota: Quota) {
    this.#quota = quota;
  }

  get isOn(): boolean {
    const { requestsPerMinute, tokensPerMinute } = this.#quota;
    return (requestsPerMinute ?? tokensPerMinute ?? this.learned.record.rate) !== undefined;
  }

  /** False while one more reservation would not fit in the quota, however little the replies will cost in the end. */
  get hasRoom(): boolean {
    const { tokens, requests } = this.#reserved;
    return requests === 0 || (tokens + tokens / requests) * this.workers <= (this.#quota.tokensPerMinute ?? Infinity);
  }

  /** How many places, beyond the next, are overdue and can still be made up for. */
  missed(now: number): number {
    return Math.floor(Math.min(now - this.nextAt, CATCH_UP_MS) / Math.max(1, this.spacingMs));
  }

  /** Takes the next place, for a request with about this many input tokens. */
  take(tokens: number, now: number): Permit {
    const { requestsPerMinute = Infinity, tokensPerMinute = Infinity } = this.#quota;
    const charged = Math.ceil(this.#costs.get(sizeOf(tokens)) ?? tokens + FIRST_EXTRA_TOKENS);
    const repaid = Math.max(this.#debt, -charged / 2);
    this.#debt -= repaid;
    const minutes = Math.max(1 / requestsPerMinute, Math.min(1, (charged + repaid) / tokensPerMinute)) / AIM;
    this.spacingMs = this.workers * Math.max(minutes * 60_000, 1000 / (this.learned.record.rate ?? Infinity));
    const at = now - this.nextAt < CATCH_UP_MS ? this.nextAt : now;
    this.nextAt = at + this.spacingMs;
    return { charged, waitMs: Math.max(0, Math.round(at - now)) };
  }

  /** Holds a request's tokens, as the provider does. The function that it returns settles them at their real count. */
  reserve(request: { tokens: number; maxTokens: number; charged: number | undefined }): (counted: number) => void {
    const { tokens, maxTokens, charged } = request;
    this.#reserved.tokens += tokens + maxTokens;
    this.#reserved.requests += 1;
    return (counted) => {
      this.#reserved.tokens -= tokens + maxTokens;
      this.#reserved.requests -= 1;
      const mostCredit = Math.max(charged ?? 0, (this.#quota.tokensPerMinute ?? 0) / 60);
      if (charged !== undefined) this.#debt = Math.max(-mostCredit, this.#debt + counted - charged);
      const size = sizeOf(tokens);
      if (counted > 0) this.#costs.set(size, MEMORY * (this.#costs.get(size) ?? counted) + (1 - MEMORY) * counted);
    };
  }
}

/** Estimates of one size are within a factor of two, or all under 256 tokens. */
function sizeOf(tokens: number): number {
  return Math.floor(Math.log2(Math.max(tokens, 128)));
}
