import { loadConfig } from "../../workers/load-config.ts";
import { stopRequested } from "../signals.ts";
import { note } from "../terminal.ts";

export interface WorkerFlags {
  config?: string;
  toolQueue?: string;
  healthAddress?: string;
}

export async function worker({ config: file, ...options }: WorkerFlags): Promise<void> {
  const config = await loadConfig(file);
  const { createWorker } = await import("../../workers/index.ts");
  const created = await createWorker({ ...options, config });
  const running = created.run();
  const stopping = stopRequested(() => process.exit(130));
  const agents = Object.keys(config.agents).join(", ");
  note(`Worker ${process.pid} is ready on task queue "${created.taskQueue}" with: ${agents}`, "green");
  if (created.healthUrl) note(`Health at ${created.healthUrl}/healthz and /readyz`, "dim");
  await Promise.race([running, stopping]);
  await created.shutdown();
}
