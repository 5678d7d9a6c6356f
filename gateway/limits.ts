import { LRUCache } from "lru-cache";
import type { GatewayLimits } from "../core/define/gateway.ts";
import type { Caller } from "./auth/caller.ts";
import { Refusal } from "./refusal.ts";

const MINUTE_MS = 60_000;
const USERS = 100_000;

/** The limits on each user's requests, messages and streams. Each gateway process counts on its own. */
export class Limiter {
  readonly requests: Rate;
  readonly messages: Rate;
  readonly #limits: Required<GatewayLimits>;
  readonly #streams = new Map<string, number>();
  #allStreams = 0;

  constructor(limits: Required<GatewayLimits>) {
    this.#limits = limits;
    this.requests = new Rate(limits.requestsPerMinute, "requests");
    this.messages = new Rate(limits.messagesPerMinute, "messages");
  }

  /** Refuses a caller who has no stream left. Call it before sending a message whose reply needs one. */
  checkStream(caller: Caller): void {
    this.openStream(caller)();
  }

  /** Counts one more open stream, or refuses it. Call the returned function exactly once, when the stream ends. */
  openStream({ prefix }: Caller): () => void {
    const { streams, streamsPerUser } = this.#limits;
    if ((this.#streams.get(prefix) ?? 0) >= streamsPerUser) {
      throw new Refusal("too_many_streams", `A user may have ${streamsPerUser} open streams. Close one first.`);
    }
    if (this.#allStreams >= streams) {
      throw new Refusal("too_many_streams", `This gateway has its limit of ${streams} open streams. Try again.`);
    }
    this.#count(prefix, 1);
    return () => this.#count(prefix, -1);
  }

  #count(prefix: string, change: number): void {
    const own = (this.#streams.get(prefix) ?? 0) + change;
    if (own > 0) this.#streams.set(prefix, own);
    else this.#streams.delete(prefix);
    this.#allStreams += change;
  }
}

/** A token bucket for each user, which holds a minute's allowance and fills evenly. */
class Rate {
  readonly #perMinute: number;
  readonly #what: string;
  readonly #buckets = new LRUCache<string, { left: number; at: number }>({ maxSize: USERS, sizeCalculation: () => 1 });

  constructor(perMinute: number, what: string) {
    this.#perMinute = perMinute;
    this.#what = what;
  }

  take({ prefix }: Pick<Caller, "prefix">): void {
    const [now, full] = [performance.now(), this.#perMinute];
    const { left: before, at } = this.#buckets.get(prefix) ?? { left: full, at: now };
    const left = Math.min(full, before + ((now - at) / MINUTE_MS) * full);
    if (left >= 1) return void this.#buckets.set(prefix, { left: left - 1, at: now });
    const retryAfterS = Math.ceil(((1 - left) / full) * 60);
    const message = `A user may send ${full} ${this.#what} a minute. Try again in ${retryAfterS} s.`;
    throw new Refusal("rate_limited", message, { retryAfterS });
  }
}
