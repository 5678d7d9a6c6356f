import { randomUUID } from "node:crypto";
import { fileURLToPath } from "node:url";
import { bundleWorkflowCode, DefaultLogger, NativeConnection, Worker, type WorkerOptions } from "@temporalio/worker";
import type { Defer, World } from "../support/harness.ts";

let bundling: ReturnType<typeof bundleWorkflowCode> | undefined;

export function usersBundle() {
  const workflowsPath = fileURLToPath(new URL("workflows.ts", import.meta.url));
  bundling ??= bundleWorkflowCode({ workflowsPath, logger: new DefaultLogger("ERROR") });
  return bundling;
}

export const newQueue = () => `own:${randomUUID()}`;

/** A Temporal worker with no Outlast in it. Start it after Outlast's, which sets up the process's log. */
export async function plainWorker({ settings }: World, defer: Defer, options: Omit<WorkerOptions, "connection">) {
  const connection = await NativeConnection.connect({ address: settings.address });
  const worker = await Worker.create({ connection, maxHeartbeatThrottleInterval: "50ms", ...options });
  const running = worker.run();
  defer(async () => {
    worker.shutdown();
    await running;
    await connection.close();
  });
}
