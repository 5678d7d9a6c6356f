import { z } from "zod";
import { checkOptions, optionsObject } from "./options.ts";

/** What a client and its workers must agree on. Each falls back to its environment variable. */
export interface Settings {
  /** `TEMPORAL_ADDRESS`. Default `localhost:7233`. */
  address?: string | undefined;
  /** `TEMPORAL_NAMESPACE`. Default `default`. */
  namespace?: string | undefined;
  /** `OUTLAST_TASK_QUEUE`. Default `outlast`. */
  taskQueue?: string | undefined;
  /** `OUTLAST_STORAGE`: a folder or `s3://bucket/prefix`. */
  storage?: string | undefined;
  /** `OUTLAST_REDIS_URL`. */
  redisUrl?: string | undefined;
  /** `OUTLAST_KEYS`: `id:base64`, comma-separated, newest first. */
  keys?: string | undefined;
  /** Where the settings that are not given are read from. `{}` shuts the environment out. Default `process.env`. */
  env?: Record<string, string | undefined> | undefined;
}

export type ResolvedSettings = Settings & { address: string; namespace: string; taskQueue: string };

export function resolveSettings(options: Settings, processEnv: Record<string, string | undefined>): ResolvedSettings {
  const env = options.env ?? processEnv;
  return {
    address: options.address || env.TEMPORAL_ADDRESS || "localhost:7233",
    namespace: options.namespace || env.TEMPORAL_NAMESPACE || "default",
    taskQueue: options.taskQueue || env.OUTLAST_TASK_QUEUE || "outlast",
    storage: (options.storage ?? env.OUTLAST_STORAGE) || undefined,
    redisUrl: (options.redisUrl ?? env.OUTLAST_REDIS_URL) || undefined,
    keys: (options.keys ?? env.OUTLAST_KEYS) || undefined,
  };
}

/** Checks settings together with a function's own options. */
export function checkSettings(options: unknown, own: z.ZodRawShape, where: string): void {
  const text = z.string().optional();
  const settings = { address: text, namespace: text, taskQueue: text, storage: text, redisUrl: text, keys: text };
  checkOptions(optionsObject({ ...settings, env: z.looseObject({}).optional(), ...own }), options, where);
}

export function unreachableMessage({ address }: ResolvedSettings): string {
  return `Cannot reach Temporal at ${address}. Start one with \`outlast dev\`, or set TEMPORAL_ADDRESS to its host:port.`;
}

export function noNamespaceMessage({ address, namespace }: ResolvedSettings): string {
  return `Temporal at ${address} has no namespace "${namespace}". Create it, or set TEMPORAL_NAMESPACE.`;
}
