import type { DataConverter } from "@temporalio/common";
import { type Blobs, blobsIn } from "./blobs/blobs.ts";
import { offloadingConverter } from "./blobs/offload.ts";
import { openShelf } from "./blobs/shelf.ts";
import { type Cache, memoryCache, redisCache } from "./cache.ts";
import { Keys } from "./keys.ts";
import { type LiveChannel, redisLiveChannel } from "./live.ts";
import { memoryRateLimiter, type RateLimiter, redisRateLimiter } from "./rate-limiter.ts";
import { openRedis } from "./redis/server.ts";
import { type Tokens, tokensUnder } from "./tokens.ts";

export type { Blobs } from "./blobs/blobs.ts";
export { type PruneOptions, type PruneResult, pruneBlobs } from "./blobs/prune.ts";
export type { Cache } from "./cache.ts";
export type { LiveChannel } from "./live.ts";
export type { RateDecision, RateLimiter, RateRequest } from "./rate-limiter.ts";

export interface StoreOptions {
  /** The Temporal namespace. Namespaces that share a folder, a bucket or a Redis never see each other's data. */
  namespace: string;
  /** A folder, a `file:` URL or `s3://bucket/prefix`. */
  storage?: string | undefined;
  redisUrl?: string | undefined;
  keys?: string | undefined;
  /** Told when a store stops working. Default: `process.emitWarning`. */
  onWarning?: ((message: string) => void) | undefined;
}

export interface Stores {
  /** Present with storage. */
  blobs?: Blobs;
  /** For Temporal's client and worker. With storage, it moves large payloads there. */
  dataConverter: DataConverter;
  /** Present with Redis. */
  live?: LiveChannel;
  cache: Cache;
  rateLimiter: RateLimiter;
  tokens: Tokens;
  close(): Promise<void>;
}

/** A wrong setting is a ConfigError. A server that is down is only a warning, and is used once it is back. */
export async function openStores(options: StoreOptions): Promise<Stores> {
  const { namespace, storage, redisUrl, onWarning = (message) => process.emitWarning(message) } = options;
  const keys = options.keys ? new Keys(options.keys) : undefined;
  const shelf = storage ? await openShelf(storage, onWarning) : undefined;
  try {
    const redis = redisUrl ? await openRedis(redisUrl, namespace, onWarning) : undefined;
    return {
      ...(shelf && { blobs: blobsIn(shelf, namespace) }),
      dataConverter: shelf ? offloadingConverter(shelf, namespace) : {},
      ...(redis && { live: redisLiveChannel(redis) }),
      cache: redis ? redisCache(redis) : memoryCache(),
      rateLimiter: redis ? redisRateLimiter(redis) : memoryRateLimiter(),
      tokens: tokensUnder(keys, namespace),
      async close() {
        shelf?.close();
        await redis?.close();
      },
    };
  } catch (error) {
    shelf?.close();
    throw error;
  }
}
