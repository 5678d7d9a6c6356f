import { setFlagsFromString } from "node:v8";
import type { Duration } from "../../core/base/time.ts";
import { loadConfig } from "../../workers/load-config.ts";
import { note } from "../output/terminal.ts";
import { stopRequested } from "../process.ts";

interface WorkerFlags {
  config?: string;
  toolQueue?: string;
  healthAddress?: string;
  metricsAddress?: string;
  shutdownGrace?: Duration;
}

export async function worker({ config: file, metricsAddress, ...options }: WorkerFlags): Promise<void> {
  const config = await loadConfig(file);
  limitHeapGrowth();
  const { createWorker, startTelemetry } = await import("../../workers/index.ts");
  const { announce, logProcessWarnings, logsJson } = await import("../../telemetry/logger.ts");
  const { catchStrayErrors } = await import("../../workers/stray-errors.ts");
  const say: typeof note = logsJson() ? (text) => announce(text) : note;
  logProcessWarnings();
  const telemetry = await startTelemetry({ metricsAddress });
  const created = await createWorker({ ...options, config });
  const crashed = catchStrayErrors();
  const running = created.run();
  const stopping = stopRequested();
  const agents = Object.keys(config.agents).join(", ");
  if (telemetry.metricsUrl) say(`Metrics at ${telemetry.metricsUrl}`, "dim");
  say(`Worker ${process.pid} is ready on task queue "${created.taskQueue}" with: ${agents}`, "green");
  if (created.healthUrl) say(`Health at ${created.healthUrl}/healthz and /readyz`, "dim");
  await Promise.race([running, stopping, crashed]).then(created.shutdown).finally(telemetry.shutdown);
}

/**
 * On a large machine V8 lets a heap reach four times its live size before it collects, and a worker has two heaps.
 * The setting is for the whole process, so only the command makes it, and `createWorker` does not.
 */
function limitHeapGrowth(): void {
  const isChosen = process.execArgv.some((flag) => /^--heap[-_]growing[-_]percent/.test(flag));
  if (!isChosen) setFlagsFromString("--heap-growing-percent=50");
}
