import { fileURLToPath } from "node:url";
import { type InjectedSinks, NativeConnection, Runtime, type Worker as TemporalWorker } from "@temporalio/worker";
import type { Sinks } from "@temporalio/workflow";
import { z } from "zod";
import type { Contexts } from "../activities/contexts.ts";
import { createActivities, type WorkerActivities } from "../activities/index.ts";
import type { Config } from "../core/config.ts";
import { checkConfig } from "../core/config-checks.ts";
import { type Duration, toMs } from "../core/duration.ts";
import { ConfigError, UnavailableError } from "../core/errors.ts";
import { timeoutOption } from "../core/options.ts";
import {
  checkSettings,
  noNamespaceMessage,
  type ResolvedSettings,
  resolveSettings,
  type Settings,
  unreachableMessage,
} from "../core/settings.ts";
import type { ContextSink } from "../core/work.ts";
import { openStores } from "../stores/index.ts";
import { installLogger } from "./logger.ts";
import { SandboxedWorker } from "./sandbox.ts";

export interface WorkerOptions extends Settings {
  config: Config;
  /** How long running activities get to finish at shutdown. Default `"30s"`. */
  shutdownGrace?: Duration;
}

export interface Worker {
  readonly taskQueue: string;
  /** Serves conversations until `shutdown`, SIGTERM or SIGINT, and resolves once drained. */
  run(): Promise<void>;
  /** Takes no more work, and resolves once the running activities have ended. */
  shutdown(): Promise<void>;
}

const GRPC_NOT_FOUND = 5;

/** The workflow, bundled when the package was built. */
export const WORKFLOW_BUNDLE = fileURLToPath(new URL("../workflows/bundle.js", import.meta.url));

export async function createWorker(options: WorkerOptions): Promise<Worker> {
  checkSettings(options, { config: z.unknown(), shutdownGrace: timeoutOption.optional() }, "createWorker");
  checkConfig(options.config);
  installLogger(process.env.OUTLAST_LOG_LEVEL || undefined);
  const settings = resolveSettings(options, process.env);
  const onWarning = (message: string): void => Runtime.instance().logger.warn(message);
  const stores = await openStores({ ...settings, onWarning });
  let served: WorkerActivities | undefined;
  let connection: NativeConnection | undefined;
  const close = async (): Promise<void> => {
    await Promise.all([connection?.close(), stores.close(), served?.close()]);
  };

  try {
    served = await createActivities(options.config, stores, onWarning);
    const { activities, contexts } = served;
    connection = await connectNative(settings);
    await checkNamespace(connection, settings);
    const worker = await SandboxedWorker.create({
      connection,
      namespace: settings.namespace,
      taskQueue: settings.taskQueue,
      dataConverter: stores.dataConverter,
      workflowBundle: { codePath: WORKFLOW_BUNDLE },
      activities,
      sinks: sinksFor(contexts),
      shutdownGraceTime: toMs(options.shutdownGrace ?? "30s"),
      // After a crash, the next worker would otherwise wait 10 s for the dead one's queue.
      stickyQueueScheduleToStartTimeout: "1s",
      // Our heartbeat writer sets its own pace.
      maxHeartbeatThrottleInterval: "10ms",
      // The sandbox's 5 s watchdog counts the time that the process was paused, and Node can abort when it fires.
      // No user code runs there. The SDK reads this option, but leaves it out of its types.
      ...{ isolateExecutionTimeout: "1h" },
    });
    return handleOf(worker, close);
  } catch (error) {
    await close();
    throw error;
  }
}

function handleOf(worker: TemporalWorker, close: () => Promise<void>): Worker {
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

async function connectNative(settings: ResolvedSettings): Promise<NativeConnection> {
  try {
    return await NativeConnection.connect({ address: settings.address });
  } catch (cause) {
    throw new UnavailableError(unreachableMessage(settings), { cause });
  }
}

async function checkNamespace(connection: NativeConnection, settings: ResolvedSettings): Promise<void> {
  await connection.workflowService.describeNamespace({ namespace: settings.namespace }).catch((error: unknown) => {
    if ((error as { code?: number }).code === GRPC_NOT_FOUND) throw new ConfigError(noNamespaceMessage(settings));
  });
}
