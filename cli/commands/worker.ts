import { loadConfig } from "../../workers/load-config.ts";
import { collectSooner } from "../heap.ts";
import { note } from "../output/terminal.ts";
import { stopRequested } from "../signals.ts";

export interface WorkerFlags {
  config?: string;
  toolQueue?: string;
  healthAddress?: string;
  metricsAddress?: string;
}

export async function worker({ config: file, metricsAddress, ...options }: WorkerFlags): Promise<void> {
  const config = await loadConfig(file);
  collectSooner();
  const { createWorker, startTelemetry } = await import("../../workers/index.ts");
  const { announce, logProcessWarnings, logsJson } = await import("../../telemetry/logger.ts");
  const { catchStrayErrors } = await import("../../workers/stray-errors.ts");
  const say: typeof note = logsJson() ? (text) => announce(text) : note;
  logProcessWarnings();
  const telemetry = await startTelemetry({ metricsAddress });
  const created = await createWorker({ ...options, config });
  const crashed = catchStrayErrors();
  const running = created.run();
  const stopping = stopRequested(() => process.exit(130));
  const agents = Object.keys(config.agents).join(", ");
  if (telemetry.metricsUrl) say(`Metrics at ${telemetry.metricsUrl}`, "dim");
  say(`Worker ${process.pid} is ready on task queue "${created.taskQueue}" with: ${agents}`, "green");
  if (created.healthUrl) say(`Health at ${created.healthUrl}/healthz and /readyz`, "dim");
  await Promise.race([running, stopping, crashed]).then(created.shutdown).finally(telemetry.shutdown);
}
