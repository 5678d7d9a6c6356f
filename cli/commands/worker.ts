import { loadConfig } from "../../workers/load-config.ts";
import { stopRequested } from "../signals.ts";
import { note } from "../terminal.ts";

export async function worker(options: { config?: string }): Promise<void> {
  const config = await loadConfig(options.config);
  const { createWorker } = await import("../../workers/index.ts");
  const created = await createWorker({ config });
  const running = created.run();
  const stopping = stopRequested(() => process.exit(130));
  const agents = Object.keys(config.agents).join(", ");
  note(`Worker ${process.pid} is ready on task queue "${created.taskQueue}" with: ${agents}`, "green");
  await Promise.race([running, stopping]);
  await created.shutdown();
}
