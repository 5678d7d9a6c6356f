// The worker of the floor and of each peer. Each brings its own copy of Temporal's SDK, so this imports only types.
import { writeFile } from "node:fs/promises";
import type * as Sdk from "@temporalio/worker";

/** With the argument `bundle`, bundles the workflows into `BENCH_BUNDLE`. Otherwise serves that bundle. */
export async function serve(
  { bundleWorkflowCode, NativeConnection, Worker }: typeof Sdk,
  { workflowsPath, ...options }: Pick<Sdk.WorkerOptions, "activities" | "plugins"> & { workflowsPath: string },
): Promise<void> {
  const { BENCH_BUNDLE: codePath, TEMPORAL_ADDRESS: address, OUTLAST_TASK_QUEUE: taskQueue } = process.env;
  if (codePath && process.argv.includes("bundle")) {
    const { code } = await bundleWorkflowCode({ workflowsPath, plugins: options.plugins });
    return writeFile(codePath, code);
  }
  if (!codePath || !address || !taskQueue) throw new Error('This worker is started by "npm run bench".');
  const connection = await NativeConnection.connect({ address });
  const worker = await Worker.create({ ...options, connection, taskQueue, workflowBundle: { codePath } });
  const running = worker.run();
  console.error("The worker is ready");
  await running;
  process.exit();
}
