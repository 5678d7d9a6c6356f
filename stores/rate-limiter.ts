import { ConfigError, UnavailableError } from "../core/base/errors.ts";
import { hashText } from "../core/base/hash.ts";
import type { RedisServer } from "./redis/server.ts";

/** An exact sliding window: no span of `perMs` holds more than `calls` allowed calls of one key. */
export interface RateLimiter {
  /** Throws UnavailableError when it cannot tell. A refused call takes no slot. */
  take(request: RateRequest): Promise<RateDecision>;
}

interface RateRequest {
  /** One key with two values of `perMs` is two limits. */
  key: string;
  /** Names the call. While its slot is in the window, it is allowed again without taking another. */
  id: string;
  calls: number;
  perMs: number;
}

type RateDecision = { allowed: true } | { allowed: false; retryAfterMs: number };

const MEMORY_SLOTS = 100_000;

export function memoryRateLimiter(maxSlots = MEMORY_SLOTS, clock = (): number => performance.now()): RateLimiter {
  /** For each limit, when each call's slot frees, soonest first. */
  const windows = new Map<string, Map<string, number>>();
  let slots = 0;
  /** No slot frees before this, so a full limiter need not search at every call. */
  let nextFree = Number.POSITIVE_INFINITY;

  function expire(name: string, now: number): void {
    const window = windows.get(name);
    if (!window) return;
    for (const [id, freesAt] of window) {
      if (freesAt > now) {
        nextFree = Math.min(nextFree, freesAt);
        return;
      }
      window.delete(id);
      slots--;
    }
    windows.delete(name);
  }

  function freeExpiredSlots(now: number): void {
    if (now >= nextFree) {
      nextFree = Number.POSITIVE_INFINITY;
      for (const name of windows.keys()) expire(name, now);
    }
    // Evicting a live slot would let anyone who can make up keys reset a limit.
    if (slots >= maxSlots) {
      throw new UnavailableError(
        `This worker's rate limits are counting ${maxSlots} calls, the most that it keeps in memory. Shorten their windows, or set OUTLAST_REDIS_URL.`,
      );
    }
  }

  return {
    async take(request) {
      const [name, id, now] = [hashText(windowOf(request)), hashText(request.id), clock()];
      expire(name, now);
      const window = windows.get(name) ?? new Map<string, number>();
      if (window.has(id)) return { allowed: true };
      if (window.size >= request.calls) {
        // A limit that was lowered may have more than one slot to wait for.
        let toSkip = window.size - request.calls;
        for (const freesAt of window.values()) {
          if (toSkip-- === 0) return { allowed: false, retryAfterMs: Math.ceil(freesAt - now) };
        }
      }
      if (slots >= maxSlots) freeExpiredSlots(now);
      windows.set(name, window.set(id, now + request.perMs));
      nextFree = Math.min(nextFree, now + request.perMs);
      slots++;
      return { allowed: true };
    },
  };
}

/** A sorted set of call ids, scored by the microsecond when each slot frees. Returns the wait in ms, or 0 to allow. */
const TAKE = `
local window, id, calls, perMs = KEYS[1], ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3])
local time = redis.call('TIME')
local now = time[1] * 1000000 + time[2]
redis.call('ZREMRANGEBYSCORE', window, '-inf', now)
if redis.call('ZSCORE', window, id) then return 0 end
local over = redis.call('ZCARD', window) - calls
if over >= 0 then
  local freesAt = redis.call('ZRANGE', window, over, over, 'WITHSCORES')[2]
  return math.ceil((freesAt - now) / 1000)
end
redis.call('ZADD', window, now + perMs * 1000, id)
redis.call('PEXPIRE', window, perMs + 1000)
return 0`;

export function redisRateLimiter(redis: RedisServer): RateLimiter {
  return {
    async take(request) {
      const window = redis.key("rate", windowOf(request));
      const retryAfterMs = await redis.commands
        .run((client) => client.eval(TAKE, 1, window, redis.digest(request.id), request.calls, request.perMs))
        .then(Number, (error: unknown) => {
          throw new UnavailableError(`The rate limit cannot be checked. ${redis.describe(error)}`);
        });
      return retryAfterMs === 0 ? { allowed: true } : { allowed: false, retryAfterMs };
    },
  };
}

function windowOf({ key, calls, perMs }: RateRequest): string {
  if (![calls, perMs].every((count) => Number.isSafeInteger(count) && count > 0)) {
    throw new ConfigError(`A rate limit needs whole numbers above zero, not ${calls} calls in ${perMs} ms.`);
  }
  return `${perMs}:${key}`;
}
