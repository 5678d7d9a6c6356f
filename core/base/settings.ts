import { z } from "zod";
import { checkOptions, optionsObject } from "../checks/options.ts";
import { ConfigError } from "./errors.ts";

/** What a client and its workers must agree on. A setting that is not given is read from the environment. */
export interface Settings {
  /** The Temporal server. Default `TEMPORAL_ADDRESS`, or `localhost:7233`. */
  address?: string | undefined;
  /** The Temporal namespace. Default `TEMPORAL_NAMESPACE`, or `default`. */
  namespace?: string | undefined;
  /** An API key for Temporal. It turns TLS on. Default `TEMPORAL_API_KEY`. */
  apiKey?: string | undefined;
  /**
   * Whether to use TLS. An object is used in place of Temporal's `TEMPORAL_TLS_*` variables. Default `TEMPORAL_TLS`.
   * @see docs/reference/deployment.md#temporal-cloud-and-tls
   */
  tls?: boolean | TlsOptions | undefined;
  /** The task queue that workers poll. Default `OUTLAST_TASK_QUEUE`, or `outlast`. */
  taskQueue?: string | undefined;
  /**
   * A folder or `s3://bucket/prefix`, for files and large data. Default `OUTLAST_STORAGE`, or none.
   * @see docs/reference/storage.md
   */
  storage?: string | undefined;
  /**
   * A Redis server that workers and clients share. Default `OUTLAST_REDIS_URL`, or none.
   * @see docs/reference/storage.md#redis
   */
  redisUrl?: string | undefined;
  /** Encryption keys as `id:base64`, separated by commas, with the newest first. Default `OUTLAST_KEYS`, or none. */
  keys?: string | undefined;
  /**
   * Encrypts what is written to Temporal, storage and Redis with the first of `keys`. Default `OUTLAST_ENCRYPT`, or
   * `false`.
   * @see docs/reference/encryption.md
   */
  encrypt?: boolean | undefined;
  /**
   * The variables from which the other settings take their defaults. `{}` shuts the environment out. Default
   * `process.env`.
   */
  env?: Record<string, string | undefined> | undefined;
}

/** Certificates and the key are PEM content, not paths. */
export interface TlsOptions {
  /** Default: the system's authorities. */
  ca?: string | Uint8Array | undefined;
  cert?: string | Uint8Array | undefined;
  key?: string | Uint8Array | undefined;
  /** The name in the server's certificate, if not the address's. */
  serverName?: string | undefined;
}

export type ResolvedSettings = Settings & { address: string; namespace: string; taskQueue: string };

export function resolveSettings(options: Settings, processEnv: Record<string, string | undefined>): ResolvedSettings {
  const env = options.env ?? processEnv;
  return {
    address: options.address || env.TEMPORAL_ADDRESS || "localhost:7233",
    namespace: options.namespace || env.TEMPORAL_NAMESPACE || "default",
    apiKey: (options.apiKey ?? env.TEMPORAL_API_KEY) || undefined,
    tls: options.tls,
    taskQueue: options.taskQueue || env.OUTLAST_TASK_QUEUE || "outlast",
    storage: (options.storage ?? env.OUTLAST_STORAGE) || undefined,
    redisUrl: (options.redisUrl ?? env.OUTLAST_REDIS_URL) || undefined,
    keys: (options.keys ?? env.OUTLAST_KEYS) || undefined,
    encrypt: options.encrypt ?? switchIn(env, "OUTLAST_ENCRYPT"),
  };
}

/** Reads a true-or-false variable. Any other value throws, since a typing mistake must not turn a protection off. */
export function switchIn(env: Record<string, string | undefined>, name: string): boolean | undefined {
  const value = env[name]?.trim().toLowerCase();
  if (!value) return undefined;
  if (["true", "1", "false", "0"].includes(value)) return value === "true" || value === "1";
  throw new ConfigError(`${name} must be true or false.`);
}

/** Checks settings together with a function's own options. */
export function checkSettings(options: unknown, own: z.ZodRawShape, where: string): void {
  const text = z.string().optional();
  const settings = { address: text, namespace: text, taskQueue: text, storage: text, redisUrl: text, keys: text };
  const pem = z.union([z.string(), z.instanceof(Uint8Array)], { error: "expected PEM text or bytes" }).optional();
  const isObject = typeof (options as Settings | undefined)?.tls === "object";
  const tls = isObject ? optionsObject({ ca: pem, cert: pem, key: pem, serverName: text }) : z.boolean().optional();
  const security = { apiKey: text, tls, encrypt: z.boolean().optional() };
  checkOptions(optionsObject({ ...settings, ...security, env: z.looseObject({}).optional(), ...own }), options, where);
}

export function unreachableMessage({ address }: ResolvedSettings): string {
  return `Cannot reach Temporal at ${address}. Start one with \`outlast dev\`, or set TEMPORAL_ADDRESS to its host:port.`;
}

export function noNamespaceMessage({ address, namespace }: ResolvedSettings): string {
  return `Temporal at ${address} has no namespace "${namespace}". Create it, or set TEMPORAL_NAMESPACE.`;
}
