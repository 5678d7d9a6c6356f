// The worker of `outlast dev`. Each version of the config gets a new process, so that no stale module survives.
import { causeOf } from "../../core/base/text.ts";
import { toolQueuesOf } from "../../core/checks/config.ts";
import type { Config } from "../../core/define/config.ts";
import { loadConfig } from "../../workers/load-config.ts";
import { withClient } from "../client.ts";
import { loadEnvFile } from "../env-file.ts";
import { describeChange } from "../output/schedule-text.ts";
import { note } from "../output/terminal.ts";
import { exitAfter } from "../process.ts";
import { useConfigFile } from "../temporal-options.ts";
import { followDevServer } from "./folder.ts";
import { traceImports } from "./imports.ts";

export type WorkerMessage =
  | { type: "imports"; files: string[] }
  | { type: "crashed" }
  | { type: "ready"; agents: string[]; taskQueue: string; gatewayPort?: number };

const tell = (message: WorkerMessage): void => void process.send?.(message);

// The Temporal server dies with the parent, so running calls could report to nobody.
process.on("disconnect", () => process.exit(1));

await exitAfter(async () => {
  const [configFile, address, withGateway, uiUrl] = process.argv.slice(2);
  loadEnvFile({ quiet: true });
  // Another server's namespace, key or TLS settings would only keep the worker from reaching this one.
  for (const name of Object.keys(process.env)) if (name.startsWith("TEMPORAL_")) delete process.env[name];
  process.env.TEMPORAL_ADDRESS = address;
  followDevServer();
  useConfigFile(configFile);
  process.env.OUTLAST_LOG_FORMAT ||= "text";
  process.env.OUTLAST_LOG_CONTENT ||= "true";

  const config = await traceImports(
    () => loadConfig(configFile),
    (files) => tell({ type: "imports", files }),
  );
  const { createWorker, startTelemetry } = await import("../../workers/index.ts");
  const { catchStrayErrors } = await import("../../workers/stray-errors.ts");
  // The old worker and the new overlap at a reload, so they could not share a port.
  const own = { config, healthAddress: "" };
  const telemetry = await startTelemetry({ metricsAddress: false });
  const worker = await createWorker({ ...own, toolQueue: "" });
  const queues = toolQueuesOf(config).filter((queue) => queue !== worker.taskQueue);
  const workers = [worker, ...(await Promise.all(queues.map((toolQueue) => createWorker({ ...own, toolQueue }))))];
  const crashed = catchStrayErrors();
  const running = Promise.all(workers.map((each) => each.run()));
  // Each worker's gateway takes a free port, and the parent's proxy forwards to the newest.
  const listenOn = { host: "127.0.0.1", port: 0, flag: "--gateway-port" };
  const gateway = withGateway
    ? await (await import("../gateway.ts")).startGateway(config, listenOn, uiUrl && `${uiUrl}/namespaces/default`)
    : undefined;
  const drain = (): Promise<unknown> => Promise.all(workers.map((each) => each.shutdown()));
  process.on("message", async () => {
    // The process ends with its workers, so the streams are told first.
    await gateway?.stop();
    await drain();
  });
  tell({ type: "ready", agents: Object.keys(config.agents), taskQueue: worker.taskQueue, gatewayPort: gateway?.port });
  void crashed.then(() => {
    tell({ type: "crashed" });
    return drain();
  });
  await Promise.all([running, syncAtStart(config)]).finally(telemetry.shutdown);
});

/** Applies each version of the config's schedules. A failure is no reason to stop the worker. */
async function syncAtStart(config: Config): Promise<void> {
  try {
    const plan = await withClient((client) => client.schedules.sync(config));
    for (const change of plan) if (change.action !== "keep") note(`Schedules: ${describeChange(change)}`, "green");
  } catch (error) {
    note(`The schedules were not applied: ${causeOf(error)}`, "yellow");
  }
}
