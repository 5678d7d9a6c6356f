import { randomUUID } from "node:crypto";
import { UnavailableError } from "../core/base/errors.ts";
import type { ResolvedSettings } from "../core/base/settings.ts";
import { openAuditWriter } from "../stores/audit/writer.ts";
import { openStores, type StoreOptions, type Stores } from "../stores/index.ts";
import { examine, type Finding } from "./finding.ts";

/** Each store is opened alone, so that a mistake in one does not hide the state of the others. */
export function examineStores(settings: ResolvedSettings, audit = process.env.OUTLAST_AUDIT): Promise<Finding[]> {
  const { namespace, storage, redisUrl } = settings;
  const unset = (subject: string, detail: string): Finding => ({ subject, status: "info", detail });
  return Promise.all([
    storage
      ? examine("storage", () => withStores({ namespace, storage }, probeStorage))
      : unset("storage", "OUTLAST_STORAGE is not set, so what is too large for Temporal is cut or refused."),
    redisUrl
      ? examine("Redis", () => withStores({ namespace, redisUrl }, probeRedis))
      : unset("Redis", "OUTLAST_REDIS_URL is not set, so each worker has its own cache and rate limits."),
    ...(audit ? [examine("audit", () => probeAudit(audit, settings))] : []),
  ]);
}

export async function withStores<T>(options: StoreOptions, use: (stores: Stores) => Promise<T>): Promise<T> {
  const warnings: string[] = [];
  const stores = await openStores({ ...options, onWarning: (message) => warnings.push(message) });
  try {
    if (warnings[0]) throw new UnavailableError(warnings[0]);
    return await use(stores);
  } finally {
    await stores.close();
  }
}

async function probeStorage({ blobs }: Stores): Promise<string> {
  const owner = `outlast-doctor-${randomUUID()}`;
  const name = await blobs?.put(owner, Buffer.from(owner));
  const found = name && (await blobs?.get(owner, name));
  await (await blobs?.inventory(owner))?.remove();
  if (!found) throw new UnavailableError("A blob that was just written to OUTLAST_STORAGE could not be found.");
  return "wrote, read and removed a blob";
}

async function probeRedis({ rateLimiter }: Stores): Promise<string> {
  await rateLimiter.take({ key: `outlast-doctor-${randomUUID()}`, id: "probe", calls: 1, perMs: 1000 });
  return "counted a call against a rate limit";
}

/** Opens the audit store as a worker would. It writes nothing, since a record could never be taken back. */
async function probeAudit(location: string, { namespace, keys }: ResolvedSettings): Promise<string> {
  const warnings: string[] = [];
  const writer = await openAuditWriter({ location, namespace, keys, onWarning: (message) => warnings.push(message) });
  await writer.close();
  if (warnings[0]) throw new UnavailableError(warnings[0]);
  return "has a key, and the right to write records";
}
