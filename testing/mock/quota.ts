import type { MockQuota, MockUsage } from "./types.ts";

/** Bedrock counts each output token of Claude 3.7 and later five times. */
const FIVEFOLD = /claude-(3-7|(opus|sonnet|haiku)-\d)/;

/** Settles a request at its usage, which it returns. One that is never settled keeps its reservation. */
export type Settle = (usage: MockUsage) => MockUsage;

/** What is left of a limit. It refills evenly, and holds `burstSeconds` of it at most. */
class Bucket {
  #used = 0;
  #at = performance.now();

  /** A request that is larger than the whole bucket is taken when the bucket is full. */
  fits(amount: number, perMinute: number | undefined, burstSeconds: number): boolean {
    if (perMinute === undefined) return true;
    const now = performance.now();
    this.#used = Math.max(0, this.#used - ((now - this.#at) * perMinute) / 60_000);
    this.#at = now;
    return this.#used === 0 || this.#used + amount <= (perMinute * burstSeconds) / 60;
  }

  add(amount: number): void {
    this.#used = Math.max(0, this.#used + amount);
  }
}

/** Counts each model's requests and tokens against the mock's quota, as Bedrock does. */
export class QuotaMeter {
  readonly quota: MockQuota;
  readonly counts = { taken: 0, throttled: 0, tokens: 0 };
  readonly #buckets = new Map<string, { requests: Bucket; tokens: Bucket }>();

  constructor(quota: MockQuota) {
    this.quota = quota;
  }

  /** Reserves a request's input and its `maxTokens`. Undefined means that it is throttled. */
  admit({ modelId, maxTokens = 0 }: { modelId: string; maxTokens?: number }, inputTokens: number): Settle | undefined {
    const { requestsPerMinute, tokensPerMinute, burstSeconds = 60 } = this.quota;
    const buckets = this.#buckets.get(modelId) ?? { requests: new Bucket(), tokens: new Bucket() };
    this.#buckets.set(modelId, buckets);
    const reserved = inputTokens + maxTokens;
    const { requests, tokens } = buckets;
    if (!requests.fits(1, requestsPerMinute, burstSeconds) || !tokens.fits(reserved, tokensPerMinute, burstSeconds)) {
      this.counts.throttled += 1;
      return undefined;
    }
    this.counts.taken += 1;
    if (requestsPerMinute !== undefined) requests.add(1);
    if (tokensPerMinute !== undefined) tokens.add(reserved);
    return (usage) => {
      const counted =
        usage.inputTokens + usage.cacheWriteTokens + usage.outputTokens * (FIVEFOLD.test(modelId) ? 5 : 1);
      this.counts.tokens += counted;
      if (tokensPerMinute !== undefined) tokens.add(counted - reserved);
      return usage;
    };
  }
}
