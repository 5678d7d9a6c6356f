import { LRUCache } from "lru-cache";
import { hashText } from "../core/hash.ts";
import type { Json } from "../core/json.ts";
import type { RedisServer } from "./redis/server.ts";

/** Best effort: a failure is a miss. Each `get` gives a copy of its own. */
export interface Cache {
  get(key: string): Promise<Json | undefined>;
  /** A value over 2 MB as JSON, or without time to live, is not kept, and removes the key's earlier value. */
  set(key: string, value: Json, ttlMs: number): Promise<void>;
}

const MAX_VALUE_BYTES = 2 * 1024 ** 2;
const MEMORY_BYTES = 64 * 1024 ** 2;
/** The key and the bookkeeping, so that many tiny values are bounded too. */
const ENTRY_BYTES = 256;

export function memoryCache(maxBytes = MEMORY_BYTES): Cache {
  const entries = new LRUCache<string, string>({
    maxSize: maxBytes,
    // A string takes up to two bytes of memory for each unit.
    sizeCalculation: (text) => ENTRY_BYTES + 2 * text.length,
  });
  return {
    async get(key) {
      const text = entries.get(hashText(key));
      return text === undefined ? undefined : (JSON.parse(text) as Json);
    },
    async set(key, value, ttlMs) {
      const text = textToKeep(value, ttlMs);
      if (text === undefined) entries.delete(hashText(key));
      else entries.set(hashText(key), text, { ttl: Math.ceil(ttlMs) });
    },
  };
}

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
    async set(key, value, ttlMs) {
      const name = redis.key("cache", key);
      const text = textToKeep(value, ttlMs);
      await redis.commands
        .run<unknown>((client) =>
          text ? client.set(name, redis.pack(name, text), "PX", Math.ceil(ttlMs)) : client.del(name),
        )
        .catch(() => {});
    },
  };
}

function textToKeep(value: Json, ttlMs: number): string | undefined {
  const text: string | undefined = JSON.stringify(value);
  return text !== undefined && ttlMs > 0 && Buffer.byteLength(text) <= MAX_VALUE_BYTES ? text : undefined;
}
