import { hostname } from "node:os";
import { fileURLToPath } from "node:url";
import { NativeConnection, Runtime, type Worker as TemporalWorker } from "@temporalio/worker";
import { z } from "zod";
import { createActivities, type WorkerActivities } from "../activities/index.ts";
import { DEFAULTS } from "../core/base/defaults.ts";
import { ConfigError } from "../core/base/errors.ts";
import {
  checkSettings,
  noNamespaceMessage,
  type ResolvedSettings,
  resolveSettings,
  type Settings,
} from "../core/base/settings.ts";
import { type Duration, toMs } from "../core/base/time.ts";
import { checkConfig, checkToolQueue } from "../core/checks/config.ts";
import { timeoutOption } from "../core/checks/options.ts";
import { dataConverterOption, workerInterceptorsOption } from "../core/checks/temporal.ts";
import type { Config } from "../core/define/config.ts";
import type { DataConverter, Interceptors } from "../core/define/temporal.ts";
import { encodesAll } from "../encryption/codec.ts";
import { withCodec, withKeyring } from "../encryption/keyring.ts";
import { type AuditWriter, openAuditWriter } from "../stores/audit/writer.ts";
import { openStores } from "../stores/index.ts";
import { installLogger } from "../telemetry/logger.ts";
import { observeWorker, type WorkerTelemetry } from "../telemetry/worker.ts";
import { clusterOf } from "../temporal/cluster.ts";
import { isNotFound } from "../temporal/grpc.ts";
import { connectionError, type Security, securityError, securityOf } from "../temporal/security.ts";
import { watchEventLoop } from "./blocked-loop.ts";
import { type Concurrency, concurrencyOption, slotsFor } from "./concurrency.ts";
import { type Health, serveHealth } from "./health.ts";
import { checkKeys } from "./key-check.ts";
import { type Pacing, paceModels } from "./pacing.ts";
import { closeConnection } from "./sdk/close-connection.ts";
import { onlyCommitted } from "./sdk/committed-queries.ts";
import { guardedBy } from "./sdk/guarded-worker.ts";
import { WorkerHeartbeats } from "./sdk/heartbeat-host.ts";
import { SearchAttributes } from "./sdk/search-attributes.ts";
import { sinksFor } from "./sinks.ts";

export interface WorkerOptions extends Settings {
  /** The agents to serve, from `defineConfig` or `loadConfig`. */
  config: Config;
  /** How long running activities get to finish at shutdown. Default `"60s"`, which is a tool's default `timeout`. */
  shutdownGrace?: Duration;
  /**
   * A folder or a `postgres://` URL, which turns the audit trail on. Default `OUTLAST_AUDIT`, or none.
   * @see docs/reference/audit.md
   */
  audit?: string | undefined;
  /**
   * Makes the worker run only the tools whose `taskQueue` this is, and no conversation. Default `OUTLAST_TOOL_QUEUE`,
   * or none.
   * @see docs/reference/deployment.md#a-tools-own-workers
   */
  toolQueue?: string | undefined;
  /**
   * Where to serve `/healthz` and `/readyz`: a port on loopback, or `host:port`. Default `OUTLAST_HEALTH_ADDRESS`, or
   * none.
   * @see docs/reference/deployment.md#health
   */
  healthAddress?: string | number | undefined;
  /**
   * How much work the worker takes at once, as `{ activities, workflowTasks, cachedWorkflows }`. Default: each field's
   * own.
   * @see docs/reference/deployment.md#sizing
   */
  concurrency?: Concurrency | undefined;
  /**
   * Your payload codecs. Default: the config's.
   * @see docs/reference/temporal.md#your-codec-interceptors-and-connection
   */
  dataConverter?: DataConverter | undefined;
  /** Your `activity` and `client` interceptors. Default: the config's. */
  interceptors?: Interceptors | undefined;
  /**
   * Your own connection to Temporal, which stays open at shutdown. Give its `address`, `tls` and `apiKey` too, for the
   * thread that backs up heartbeats.
   */
  connection?: NativeConnection | undefined;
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
  dataConverter: dataConverterOption,
  interceptors: workerInterceptorsOption,
  connection: z
    .custom((value) => value instanceof NativeConnection, {
      error: "expected a NativeConnection, from the same copy of @temporalio/worker as Outlast's",
    })
    .optional(),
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
  const { dataConverter: own = options.config.dataConverter, interceptors = options.config.interceptors } = options;
  const stores = await openStores({ ...settings, dataConverter: own, who: "worker", onWarning });
  let audit: AuditWriter | undefined;
  let served: WorkerActivities | undefined;
  let connection: NativeConnection | undefined;
  let health: Health | undefined;
  let heartbeats: WorkerHeartbeats | undefined;
  let telemetry: WorkerTelemetry | undefined;
  let pacing: Pacing | undefined;
  const close = async (): Promise<void> => {
    telemetry?.close();
    await pacing?.close();
    heartbeats?.close();
    await Promise.all([
      connection && !options.connection && closeConnection(connection),
      health?.close(),
      stores.close(),
      audit?.close(),
      served?.close(),
    ]);
  };

  try {
    if (healthAddress !== undefined && healthAddress !== "") health = await serveHealth(healthAddress);
    const location = options.audit ?? env.OUTLAST_AUDIT;
    if (location) audit = await openAuditWriter({ ...settings, ...options.config.audit, location, onWarning });
    served = await createActivities(options.config, { ...stores, audit }, onWarning);
    const { activities } = served;
    const security = securityOf(settings, env);
    connection = options.connection ?? (await connectNative(settings, security));
    await checkNamespace(connection, settings, security);
    const dataConverter = await checkKeys(connection, settings, {
      stores,
      runsConversations: !toolQueue,
      warn: onWarning,
    });
    await stores.join(clusterOf(connection, settings.namespace));
    // Search attributes hold the actor's id and cannot be encrypted. A user's codec may encrypt too.
    const wanted = !toolQueue && (options.config.searchAttributes ?? !(settings.encrypt || stores.hasCodecs));
    const server = { connection, namespace: settings.namespace };
    const search = new SearchAttributes({ ...server, wanted, warn: onWarning });
    await search.register();
    activities["outlast.agent"] = search.addToResultOf(activities["outlast.agent"]);
    // A NativeConnection does not tell its address, and the default one may be another server's.
    const hasAddress = !options.connection || Boolean(options.address || env.TEMPORAL_ADDRESS);
    heartbeats = new WorkerHeartbeats(hasAddress ? settings : undefined, security, onWarning);
    const taskQueue = toolQueue || settings.taskQueue;
    telemetry = observeWorker(options.config, taskQueue);
    if (!toolQueue)
      pacing = await paceModels(served, {
        ...settings,
        config: options.config,
        connection,
        security: hasAddress ? security : undefined,
        dataConverter,
        warn: onWarning,
      });
    const identity = withCodec(`${process.pid}@${hostname()}`, await encodesAll(own?.payloadCodecs ?? []));
    const worker = await guardedBy(onlyCommitted(server, onWarning), search).create({
      ...server,
      taskQueue,
      identity: withKeyring(identity, stores.keyring),
      ...slots,
      dataConverter,
      ...(!toolQueue && { workflowBundle: { codePath: WORKFLOW_BUNDLE } }),
      activities,
      sinks: { ...sinksFor(served), ...telemetry.sinks },
      interceptors: {
        client: interceptors?.client,
        activity: [telemetry.interceptor, heartbeats.interceptor, watchEventLoop, ...(interceptors?.activity ?? [])],
      },
      shutdownGraceTime: toMs(options.shutdownGrace ?? DEFAULTS.tool.timeout),
      // After a crash, the next worker would otherwise wait 10 s for the dead one's queue.
      stickyQueueScheduleToStartTimeout: "1s",
      // activities/heartbeat.ts sets the pace of heartbeats, so the SDK must not hold them back.
      maxHeartbeatThrottleInterval: "10ms",
    });
    heartbeats.watchShutdown(worker);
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

function connectNative(settings: ResolvedSettings, security: Security): Promise<NativeConnection> {
  return NativeConnection.connect({ address: settings.address, ...security }).catch((cause) => {
    throw connectionError(settings, security, cause);
  });
}

/** Checks that the namespace exists and lets this worker in. */
async function checkNamespace(
  connection: NativeConnection,
  settings: ResolvedSettings,
  security: Security,
): Promise<void> {
  try {
    await connection.workflowService.describeNamespace({ namespace: settings.namespace });
  } catch (error) {
    const isMissing = isNotFound(error);
    const fatal = isMissing ? new ConfigError(noNamespaceMessage(settings)) : securityError(settings, security, error);
    if (fatal) throw fatal;
  }
}
