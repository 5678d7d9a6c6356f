import type { DataConverter } from "@temporalio/common";
import { ConfigError } from "../core/base/errors.ts";
import { causeOf } from "../core/base/text.ts";
import type { DataConverter as OwnConverter } from "../core/define/temporal.ts";
import { Cipher } from "../encryption/cipher.ts";
import { encryptingConverter } from "../encryption/codec.ts";
import { type Keyring, keyringOf } from "../encryption/keyring.ts";
import { Keys } from "../encryption/keys.ts";
import { type Names, namesUnder } from "../encryption/names.ts";
import { type Tokens, tokensUnder } from "../encryption/tokens.ts";
import type { Cluster } from "../temporal/cluster.ts";
import type { AuditWriter } from "./audit/writer.ts";
import { openStorage } from "./blobs/backend.ts";
import { BLOBS_FORMAT, type Blobs, blobsIn } from "./blobs/blobs.ts";
import { offloadingConverter } from "./blobs/offload.ts";
import { type Cache, memoryCache, redisCache } from "./cache.ts";
import { type LiveChannel, redisLiveChannel } from "./live.ts";
import { memoryRateLimiter, type RateLimiter, redisRateLimiter } from "./rate-limiter.ts";
import { openRedis } from "./redis/server.ts";

export type { Blobs } from "./blobs/blobs.ts";
export { type PruneResult, pruneBlobs } from "./blobs/prune.ts";
export type { LiveChannel } from "./live.ts";

export interface StoreOptions {
  /** The Temporal namespace. Namespaces that share a folder, a bucket or a Redis never see each other's data. */
  namespace: string;
  /** A folder, a `file:` URL or `s3://bucket/prefix`. */
  storage?: string | undefined;
  redisUrl?: string | undefined;
  keys?: string | undefined;
  encrypt?: boolean | undefined;
  dataConverter?: OwnConverter | undefined;
  /** Names this process in an error about its keys. Default `"client"`. */
  who?: "client" | "worker" | "codec server";
  /** Told when a store stops working. Default: `process.emitWarning`. */
  onWarning?: ((message: string) => void) | undefined;
}

export interface Stores {
  /** Present with storage. */
  blobs?: Blobs;
  /** For Temporal's client and worker. It runs the user's codecs, encrypts, and moves large payloads to storage. */
  dataConverter: DataConverter;
  /** Whether the user gave any codec. */
  hasCodecs: boolean;
  keyring: Keyring;
  names: Names;
  /** Present with Redis. */
  live?: LiveChannel;
  cache: Cache;
  rateLimiter: RateLimiter;
  tokens: Tokens;
  /** Seals OAuth grants, whether or not encryption is on. Present with keys. */
  oauth?: Cipher;
  /** Only a worker has one. */
  audit?: AuditWriter | undefined;
  /** Ties storage to a Temporal cluster, and creates the store at its first use. Without this, it must exist already. */
  join(cluster: Cluster): Promise<void>;
  close(): Promise<void>;
}

/** A wrong setting is a ConfigError. A server that is down is only a warning, and is used once it is back. */
export async function openStores(options: StoreOptions): Promise<Stores> {
  const { namespace, storage, redisUrl, onWarning = (message) => process.emitWarning(message) } = options;
  const keys = options.keys ? new Keys(options.keys) : undefined;
  const { encrypt = false, who = "client" } = options;
  const cipherOf = (purpose: "payload" | "blob" | "redis"): Cipher => new Cipher(purpose, { keys, encrypt, who });
  const [payloads, files] = [cipherOf("payload"), cipherOf("blob")];
  const backend = storage ? await openStorage(storage, BLOBS_FORMAT, onWarning) : undefined;
  const codecs = options.dataConverter?.payloadCodecs ?? [];
  const names = namesUnder(keys, encrypt);
  let cluster: Cluster | undefined;
  let isSetUp = false;
  const ready = async (): Promise<string | undefined> => {
    if (!cluster || !backend) return undefined;
    if (!isSetUp) await backend.setUp(cluster);
    isSetUp = true;
    return cluster.namespaceId();
  };
  try {
    const redis = redisUrl ? await openRedis(redisUrl, { namespace, cipher: cipherOf("redis") }, onWarning) : undefined;
    const shared = { cipher: files, names, ready };
    const offload = backend && {
      // A payload has been through the user's codecs already.
      blobsOf: (each: string) => blobsIn(backend, { ...shared, namespace: each, codecs: [] }),
      location: backend.location,
    };
    return {
      ...(backend && { blobs: blobsIn(backend, { ...shared, namespace, codecs }) }),
      dataConverter: {
        ...encryptingConverter(payloads, codecs),
        ...(offload && offloadingConverter({ ...offload, namespace, cipher: payloads })),
      },
      hasCodecs: codecs.length > 0,
      keyring: keyringOf(keys, encrypt),
      names,
      ...(redis && { live: redisLiveChannel(redis) }),
      cache: redis ? redisCache(redis) : memoryCache(),
      rateLimiter: redis ? redisRateLimiter(redis) : memoryRateLimiter(),
      tokens: tokensUnder(keys, namespace),
      ...(keys && { oauth: new Cipher("oauth", { keys, encrypt: true, who }) }),
      async join(joined) {
        cluster = joined;
        await ready().catch((error: unknown) => {
          if (error instanceof ConfigError) throw error;
          onWarning(`OUTLAST_STORAGE (${backend?.location}) cannot be used yet. ${causeOf(error)}`);
        });
      },
      async close() {
        backend?.close();
        await redis?.close();
      },
    };
  } catch (error) {
    backend?.close();
    throw error;
  }
}
