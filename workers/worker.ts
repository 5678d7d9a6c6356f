import { hostname } from "node:os";
import { fileURLToPath } from "node:url";
import { type InjectedSinks, type NativeConnection, Runtime, type Worker as TemporalWorker } from "@temporalio/worker";
import type { Sinks } from "@temporalio/workflow";
import { z } from "zod";
import type { Contexts } from "../activities/contexts.ts";
import { createActivities, type WorkerActivities } from "../activities/index.ts";
import { checkSettings, resolveSettings, type Settings } from "../core/base/settings.ts";
import { type Duration, toMs } from "../core/base/time.ts";
import { checkConfig, checkToolQueue } from "../core/checks/config.ts";
import { timeoutOption } from "../core/checks/options.ts";
import type { Config } from "../core/define/config.ts";
import type { ContextSink } from "../core/wire/activities.ts";
import { withKeyring } from "../encryption/keyring.ts";
import { type AuditWriter, openAuditWriter } from "../stores/audit/writer.ts";
import { openStores } from "../stores/index.ts";
import { installLogger } from "../telemetry/logger.ts";
import { observeWorker } from "../telemetry/worker/index.ts";
import { clusterOf } from "../temporal/cluster.ts";
import { securityOf } from "../temporal/security.ts";
import { watchEventLoop } from "./blocked-loop.ts";
import { type Concurrency, concurrencyOption, slotsFor } from "./concurrency.ts";
import { connectNative } from "./connection.ts";
import { type Health, serveHealth } from "./health.ts";
import { checkKeys } from "./key-check.ts";
import { BackupHeartbeats } from "./sdk/backup-heartbeats.ts";
import { onlyCommitted } from "./sdk/committed.ts";
import { guardedBy } from "./sdk/guarded-worker.ts";
import { type Heartbeats, hostHeartbeats } from "./sdk/heartbeats.ts";
import { SearchAttributes } from "./sdk/search.ts";

export interface WorkerOptions extends Settings {
  config: Config;
  /** How long running activities get to finish at shutdown. Default `"30s"`. */
  shutdownGrace?: Duration;
  /** `OUTLAST_AUDIT`: a folder or `postgres://`, for audit records. Default: none are written. */
  audit?: string | undefined;
  /** `OUTLAST_TOOL_QUEUE`. Runs only the tools whose `taskQueue` this is, and no conversation. */
  toolQueue?: string | undefined;
  /** `OUTLAST_HEALTH_ADDRESS`: a port on loopback, or `host:port`, for `/healthz` and `/readyz`. Default: none. */
  healthAddress?: string | number | undefined;
  concurrency?: Concurrency | undefined;
}

export interface Worker {
  readonly taskQueue: string;
  /** Set with `healthAddress`. */
  readonly healthUrl: string | undefined;
  /** Serves conversations until `shutdown`, SIGTERM or SIGINT, and resolves once drained. */
  run(): Promise<void>;
  /** Takes no more work, and resolves once the running activities have ended. */
  shutdown(): Promise<void>;
}

const DEPLOYMENT_OPTIONS = {
  audit: z.string().optional(),
  toolQueue: z.string().optional(),
  healthAddress: z.union([z.string(), z.number()]).optional(),
  concurrency: concurrencyOption.optional(),
};

/** The workflow, bundled when the package was built. */
const WORKFLOW_BUNDLE = fileURLToPath(new URL("../workflows/bundle.js", import.meta.url));

export async function createWorker(options: WorkerOptions): Promise<Worker> {
  checkSettings(
    options,
    { config: z.unknown(), ...DEPLOYMENT_OPTIONS, shutdownGrace: timeoutOption.optional() },
    "createWorker",
  );
  checkConfig(options.config);
  const env = options.env ?? process.env;
  installLogger(env.OUTLAST_LOG_LEVEL || undefined);
  const settings = resolveSettings(options, process.env);
  const { toolQueue = env.OUTLAST_TOOL_QUEUE, healthAddress = env.OUTLAST_HEALTH_ADDRESS } = options;
  if (toolQueue) checkToolQueue(options.config, toolQueue, settings.taskQueue);
  const slots = slotsFor(options.concurrency, env);
  const onWarning = (message: string): void => Runtime.instance().logger.warn(message);
  const stores = await openStores({ ...settings, who: "worker", onWarning });
  let audit: AuditWriter | undefined;
  let served: WorkerActivities | undefined;
  let connection: NativeConnection | undefined;
  let health: Health | undefined;
  let heartbeats: Heartbeats | undefined;
  const observer = observeWorker(options.config);
  const close = async (): Promise<void> => {
    await Promise.all([observer.close(), heartbeats?.close()]);
    await Promise.all([connection?.close(), health?.close(), stores.close(), audit?.close(), served?.close()]);
  };

  try {
    if (healthAddress !== undefined && healthAddress !== "") health = await serveHealth(healthAddress);
    const location = options.audit ?? env.OUTLAST_AUDIT;
    if (location) audit = await openAuditWriter({ ...settings, ...options.config.audit, location, onWarning });
    served = await createActivities(options.config, { ...stores, audit }, onWarning);
    const { activities, contexts } = served;
    connection = await connectNative(settings, env);
    const dataConverter = await checkKeys(connection, settings, {
      stores,
      runsConversations: !toolQueue,
      warn: onWarning,
    });
    await stores.join(clusterOf(connection, settings.namespace));
    // They hold the actor's id, and no codec can reach them.
    const wanted = !toolQueue && (options.config.searchAttributes ?? !settings.encrypt);
    const server = { connection, namespace: settings.namespace };
    const search = await SearchAttributes.open({ ...server, wanted, warn: onWarning });
    activities["outlast.agent"] = search.telling(activities["outlast.agent"]);
    heartbeats = hostHeartbeats(new BackupHeartbeats(settings, securityOf(settings, env), onWarning));
    const worker = await guardedBy(onlyCommitted(server, onWarning), search).create({
      ...server,
      taskQueue: toolQueue || settings.taskQueue,
      identity: withKeyring(`${process.pid}@${hostname()}`, stores.keyring),
      ...slots,
      dataConverter,
      ...(!toolQueue && { workflowBundle: { codePath: WORKFLOW_BUNDLE } }),
      activities,
      sinks: { ...sinksFor(contexts), ...observer.sinks },
      interceptors: { activity: [observer.interceptor, heartbeats.interceptor, watchEventLoop] },
      shutdownGraceTime: toMs(options.shutdownGrace ?? "30s"),
      // After a crash, the next worker would otherwise wait 10 s for the dead one's queue.
      stickyQueueScheduleToStartTimeout: "1s",
      // Our heartbeat writer sets its own pace.
      maxHeartbeatThrottleInterval: "10ms",
    });
    const { identity, namespace, taskQueue } = worker.options;
    observer.attach({ connection, identity, namespace, taskQueue });
    heartbeats.attach(worker);
    health?.watch(worker, connection);
    return { ...handleOf(worker, close), healthUrl: health?.url };
  } catch (error) {
    await close();
    throw error;
  }
}

function handleOf(worker: TemporalWorker, close: () => Promise<void>): Omit<Worker, "healthUrl"> {
  let running: Promise<void> | undefined;
  const run = (): Promise<void> => {
    running ??= worker.run().finally(close);
    return running;
  };
  return {
    taskQueue: worker.options.taskQueue,
    run,
    shutdown() {
      // The SDK frees a worker only by running it to its end.
      const drained = run();
      if (worker.getState() === "RUNNING") worker.shutdown();
      return drained;
    },
  };
}

function sinksFor(contexts: Contexts): InjectedSinks<Sinks & { outlastContext: Pick<ContextSink, keyof ContextSink> }> {
  return {
    outlastContext: {
      seed: { fn: ({ runId }, context) => contexts.seed(runId, context), callDuringReplay: true },
      append: { fn: ({ runId }, previous, entry) => contexts.append(runId, previous, entry), callDuringReplay: true },
    },
  };
}
