import { LRUCache } from "lru-cache";
import { UnavailableError } from "../core/base/errors.ts";
import { hashText } from "../core/base/hash.ts";
import type { Json } from "../core/base/json.ts";
import type { RedisServer } from "./redis/server.ts";

/** Best effort: a failure is a miss. Each `get` gives a copy of its own. */
export interface Cache {
  get(key: string): Promise<Json | undefined>;
  /** A value over 2 MB as JSON, or without time to live, is not kept, and removes the key's earlier value. */
  set(key: string, value: Json, ttlMs: number, owner?: string): Promise<void>;
  /** Removes what was set for that owner, and says how many values that was. Unlike the others, it throws if it fails. */
  forget(owner: string): Promise<number>;
}

const MAX_VALUE_BYTES = 2 * 1024 ** 2;
const MEMORY_BYTES = 64 * 1024 ** 2;
/** The key and the bookkeeping, so that many tiny values are bounded too. */
const ENTRY_BYTES = 256;

export function memoryCache(maxBytes = MEMORY_BYTES): Cache {
  const entries = new LRUCache<string, { text: string; owner: string | undefined }>({
    maxSize: maxBytes,
    // A string takes up to two bytes of memory for each unit.
    sizeCalculation: ({ text }) => ENTRY_BYTES + 2 * text.length,
  });
  return {
    async get(key) {
      const text = entries.get(hashText(key))?.text;
      return text === undefined ? undefined : (JSON.parse(text) as Json);
    },
    async set(key, value, ttlMs, owner) {
      const text = textToKeep(value, ttlMs);
      if (text === undefined) entries.delete(hashText(key));
      else entries.set(hashText(key), { text, owner }, { ttl: Math.ceil(ttlMs) });
    },
    async forget(owner) {
      entries.purgeStale();
      return [...entries].filter(([key, entry]) => entry.owner === owner && entries.delete(key)).length;
    },
  };
}

/** Sets a value, and notes its name in its owner's index: a sorted set, scored by the millisecond when each expires. */
const SET = `
local name, index, value, ttl = KEYS[1], KEYS[2], ARGV[1], tonumber(ARGV[2])
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
redis.call('SET', name, value, 'PX', ARGV[2])
redis.call('ZREMRANGEBYSCORE', index, '-inf', now - 1000)
redis.call('ZADD', index, now + ttl, name)
if redis.call('PTTL', index) < ttl then redis.call('PEXPIRE', index, ARGV[2]) end`;
const FORGOTTEN_AT_ONCE = 500;

export function redisCache(redis: RedisServer): Cache {
  return {
    async get(key) {
      try {
        const name = redis.key("cache", key);
        const text = await redis.commands.run((client) => client.get(name));
        return text === null ? undefined : (JSON.parse(redis.unpack(name, text)) as Json);
      } catch {
        return undefined;
      }
    },
    async set(key, value, ttlMs, owner) {
      const name = redis.key("cache", key);
      const text = textToKeep(value, ttlMs);
      const index = redis.key("cached", owner ?? "");
      await redis.commands
        .run<unknown>((client) =>
          text ? client.eval(SET, 2, name, index, redis.pack(name, text), Math.ceil(ttlMs)) : client.del(name),
        )
        .catch(() => {});
    },
    async forget(owner) {
      const index = redis.key("cached", owner);
      const run = <T>(send: Parameters<typeof redis.commands.run<T>>[0]): Promise<T> =>
        redis.commands.run(send).catch((error: unknown) => Promise.reject(new UnavailableError(redis.describe(error))));
      for (let removed = 0; ; ) {
        const names = await run((client) => client.zrange(index, 0, FORGOTTEN_AT_ONCE - 1));
        if (names.length === 0) return removed;
        removed += await run((client) => client.del(names));
        await run((client) => client.zrem(index, names));
      }
    },
  };
}

function textToKeep(value: Json, ttlMs: number): string | undefined {
  const text: string | undefined = JSON.stringify(value);
  return text !== undefined && ttlMs > 0 && Buffer.byteLength(text) <= MAX_VALUE_BYTES ? text : undefined;
}
