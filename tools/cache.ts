import { hashOf } from "../core/base/hash.ts";
import { jsonBytes } from "../core/base/json.ts";
import { toMs } from "../core/base/time.ts";
import { cacheOwnerOf } from "../core/wire/erasure.ts";
import type { Arguments, Call } from "./call.ts";
import type { Shaped } from "./results/shape.ts";

const LARGEST_BYTES = 1024 * 1024;

/** `run` is the workflow run that made the call. */
type Cached = Omit<Shaped, "attachments"> & { run?: Call["run"]; links?: Call["links"] };

export async function readCache(call: Call, args: Arguments): Promise<Shaped | undefined> {
  if (!call.tool.cache) return undefined;
  const cached = (await call.stores.cache.get(keyOf(call, args))) as Cached | undefined;
  // Erasing cannot reach another worker's memory, so a result counts only while Temporal has the run that made it.
  if (!cached?.run || !(await call.hasRun(cached.run).catch(() => false))) return undefined;
  call.links = cached.links;
  return { forModel: cached.forModel, whole: cached.whole, attachments: [] };
}

export async function writeCache(call: Call, args: Arguments, { attachments, ...cached }: Shaped): Promise<void> {
  const { cache } = call.tool;
  // The guardrail does not check a hook's result, so the model must not get that from the cache.
  if (call.task.hook && call.guard) return;
  // The arguments do not say what the user answered.
  if (call.hasAsked || call.task.resume?.rounds) return;
  if (!cache || attachments.length > 0 || jsonBytes(cached) > LARGEST_BYTES) return;
  const ttlMs = toMs(typeof cache === "string" ? cache : cache.ttl);
  await call.stores.cache.set(
    keyOf(call, args),
    { ...cached, run: call.run, ...(call.links && { links: call.links }) },
    ttlMs,
    cacheOwnerOf(call.task.actor),
  );
}

/** The actor's claims are part of the key, since a result may depend on them. A shared result stays in its tenant. */
function keyOf({ tool, name, task, spec: { policy } }: Call, args: Arguments): string {
  const isShared = typeof tool.cache === "object" && tool.cache.shared === true;
  return hashOf(
    task.agent,
    policy.mcp ?? name,
    policy.fingerprint,
    args.json,
    isShared ? (task.actor.tenant ?? null) : task.actor,
  );
}
