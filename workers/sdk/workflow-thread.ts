// Reaches into how the SDK makes a worker's workflow thread, for two reasons:
// - A stopped worker hands its thread to the next worker in the process. Starting one costs a second of CPU, which
//   tests and evals would pay for each agent. Every worker runs the same bundle, so any thread will do.
// - The watchdog that stops a workflow's code after 5 s is off, since no user code runs there. Node would start a
//   thread for it at each call into the sandbox, count time that the process was paused, and sometimes abort.
// Checked against the SDK by test/deploy/sdk.test.ts.
import type { Worker as Thread } from "node:worker_threads";
import { Worker as TemporalWorker } from "@temporalio/worker";

const KEPT_FOR_MS = 30_000;

type WorkflowCreator = Awaited<ReturnType<(typeof TemporalWorker)["createWorkflowCreator"]>>;

interface ThreadPool extends WorkflowCreator {
  workerThreadClients: { workerThread: Thread; getActiveWorkflowCount(): number }[];
}

const idle: { pool: ThreadPool; expiry: NodeJS.Timeout }[] = [];

export class ThreadReusingWorker extends TemporalWorker {
  static #bundle: ReturnType<typeof ThreadReusingWorker.getOrCreateBundle> | undefined;

  protected static override getOrCreateBundle(
    ...given: Parameters<typeof TemporalWorker.getOrCreateBundle>
  ): ReturnType<typeof TemporalWorker.getOrCreateBundle> {
    // A worker for a tool's queue runs no workflow.
    if (!given[0].workflowBundle) return Promise.resolve(undefined);
    ThreadReusingWorker.#bundle ??= TemporalWorker.getOrCreateBundle(...given);
    return ThreadReusingWorker.#bundle;
  }

  protected static override async createWorkflowCreator(
    ...[bundle, given, logger]: Parameters<typeof TemporalWorker.createWorkflowCreator>
  ): Promise<WorkflowCreator> {
    const options: typeof given = { ...given, isolateExecutionTimeoutMs: undefined as never };
    const create = (): Promise<WorkflowCreator> => TemporalWorker.createWorkflowCreator(bundle, options, logger);
    // TEMPORAL_DEBUG runs workflows with no thread.
    if (options.debugMode) return create();
    const pool = takeIdle() ?? ((await create()) as ThreadPool);
    return { createWorkflow: (options) => pool.createWorkflow(options), destroy: () => release(pool) };
  }
}

function takeIdle(): ThreadPool | undefined {
  const kept = idle.pop();
  clearTimeout(kept?.expiry);
  for (const { workerThread } of kept?.pool.workerThreadClients ?? []) workerThread.ref();
  return kept?.pool;
}

async function release(pool: ThreadPool): Promise<void> {
  const threads = pool.workerThreadClients;
  const isClean = threads.every((each) => each.getActiveWorkflowCount() === 0 && each.workerThread.threadId !== -1);
  if (!isClean) return pool.destroy();
  for (const { workerThread } of threads) workerThread.unref();
  const expire = (): void => {
    idle.splice(idle.indexOf(kept), 1);
    for (const { workerThread } of threads) void workerThread.terminate();
  };
  const kept = { pool, expiry: setTimeout(expire, KEPT_FOR_MS).unref() };
  idle.push(kept);
}
