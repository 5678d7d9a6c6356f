import { randomUUID } from "node:crypto";
import { createActivities } from "../activities/index.ts";
import { UnavailableError } from "../core/base/errors.ts";
import type { ResolvedSettings } from "../core/base/settings.ts";
import { causeOf } from "../core/base/text.ts";
import { checkConfig } from "../core/checks/config.ts";
import { subAgentOf, withSubAgents } from "../core/define/agent-tool.ts";
import type { Config } from "../core/define/config.ts";
import { type Model, modelLabel } from "../core/define/model.ts";
import { everyModelOf } from "../core/define/variants.ts";
import { totalTokens } from "../core/journal/usage.ts";
import { openStores, type StoreOptions, type Stores } from "../stores/index.ts";
import { loadConfig } from "../workers/load-config.ts";
import { probeAudit } from "./audit.ts";
import { worstCaseCost } from "./cost.ts";
import { probeModel } from "./probe-model.ts";

export interface Finding {
  subject: string;
  /** `info` is a fact, and no test. */
  status: "ok" | "failed" | "info";
  detail: string;
}

/** Runs one test, whose result describes its success. Never throws. */
export async function examine(subject: string, test: () => Promise<string>): Promise<Finding> {
  try {
    return { subject, status: "ok", detail: await test() };
  } catch (error) {
    return { subject, status: "failed", detail: causeOf(error, 1500) };
  }
}

/** Each store is opened alone, so that one mistake does not hide the other's state. */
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

/** Checks the config as a worker would at its start, then tries each model and prices each agent. */
export async function examineConfig(path: string | undefined): Promise<Finding[]> {
  let agents: Config["agents"] = {};
  const loaded = await examine("config", async () => {
    const config = await loadConfig(path);
    checkConfig(config);
    await withStores({ namespace: "default" }, (stores) => createActivities(config, stores));
    agents = withSubAgents(config).agents;
    return `agents: ${Object.keys(agents).join(", ")}`;
  });
  const models = await Promise.all(distinct(Object.values(agents).flatMap(everyModelOf)).map(examineModel));
  const costs = Object.entries(agents).map(([name, agent]): Finding => {
    const cost = worstCaseCost(agent);
    const delegates = Object.values(agent.tools ?? {}).some((tool) => subAgentOf(tool) !== undefined);
    const detail =
      cost === undefined
        ? "unknown, since a model has no price option"
        : `at most ${Number(cost.toPrecision(3))} a turn${delegates ? ", and what its sub-agents cost" : ""}`;
    return { subject: `cost of ${name}`, status: "info", detail };
  });
  return [loaded, ...models, ...costs];
}

function examineModel(model: Model): Promise<Finding> {
  return examine(modelLabel(model), async () => {
    const start = performance.now();
    const tokens = totalTokens(await probeModel(model));
    return `called a tool and read its result (${tokens} tokens, ${((performance.now() - start) / 1000).toFixed(1)} s)`;
  });
}

/** Models with the same id but other options, such as a region, are each worth a try. */
function distinct(models: Model[]): Model[] {
  const keyOf = (model: Model): unknown => (model.generate ? model : JSON.stringify(model));
  return [...new Map(models.map((model) => [keyOf(model), model])).values()];
}

async function withStores<T>(options: StoreOptions, use: (stores: Stores) => Promise<T>): Promise<T> {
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
  await (await blobs?.holding(owner))?.remove();
  if (!found) throw new UnavailableError("A blob that was just written to OUTLAST_STORAGE could not be found.");
  return "wrote, read and removed a blob";
}

async function probeRedis({ rateLimiter }: Stores): Promise<string> {
  await rateLimiter.take({ key: `outlast-doctor-${randomUUID()}`, id: "probe", calls: 1, perMs: 1000 });
  return "counted a call against a rate limit";
}
