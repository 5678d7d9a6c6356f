import type { Worker as Thread } from "node:worker_threads";
import { Worker as TemporalWorker } from "@temporalio/worker";

const KEPT_FOR_MS = 30_000;

type WorkflowCreator = Awaited<ReturnType<(typeof TemporalWorker)["createWorkflowCreator"]>>;

interface Sandbox extends WorkflowCreator {
  workerThreadClients: { workerThread: Thread; getActiveWorkflowCount(): number }[];
}

const idle: { sandbox: Sandbox; expiry: NodeJS.Timeout }[] = [];

/**
 * A worker that hands its workflow thread on to the next worker in the process. Starting that thread costs a second of
 * CPU, which tests and evals would pay again for each agent. Every worker runs the same bundle, so any thread will do.
 * This leans on the SDK's protected members, which its exact pin makes safe.
 */
export class SandboxedWorker extends TemporalWorker {
  static #bundle: ReturnType<typeof SandboxedWorker.getOrCreateBundle> | undefined;

  protected static override getOrCreateBundle(
    ...given: Parameters<typeof TemporalWorker.getOrCreateBundle>
  ): ReturnType<typeof TemporalWorker.getOrCreateBundle> {
    // A worker for a tool's queue runs no workflow.
    if (!given[0].workflowBundle) return Promise.resolve(undefined);
    SandboxedWorker.#bundle ??= TemporalWorker.getOrCreateBundle(...given);
    return SandboxedWorker.#bundle;
  }

  protected static override async createWorkflowCreator(
    ...[bundle, given, logger]: Parameters<typeof TemporalWorker.createWorkflowCreator>
  ): Promise<WorkflowCreator> {
    // No user code runs in the sandbox, so it needs no watchdog. Node would start a thread for one at each call into
    // it, count the time that the process was paused, and sometimes abort when it fires.
    const options = { ...given, isolateExecutionTimeoutMs: undefined as never };
    const create = (): Promise<WorkflowCreator> => TemporalWorker.createWorkflowCreator(bundle, options, logger);
    // TEMPORAL_DEBUG runs workflows with no thread.
    if (options.debugMode) return create();
    const sandbox = takeIdle() ?? ((await create()) as Sandbox);
    return { createWorkflow: (options) => sandbox.createWorkflow(options), destroy: () => giveBack(sandbox) };
  }
}

function takeIdle(): Sandbox | undefined {
  const kept = idle.pop();
  clearTimeout(kept?.expiry);
  for (const { workerThread } of kept?.sandbox.workerThreadClients ?? []) workerThread.ref();
  return kept?.sandbox;
}

async function giveBack(sandbox: Sandbox): Promise<void> {
  const threads = sandbox.workerThreadClients;
  const isClean = threads.every((each) => each.getActiveWorkflowCount() === 0 && each.workerThread.threadId !== -1);
  if (!isClean) return sandbox.destroy();
  for (const { workerThread } of threads) workerThread.unref();
  const expire = (): void => {
    idle.splice(idle.indexOf(kept), 1);
    for (const { workerThread } of threads) void workerThread.terminate();
  };
  const kept = { sandbox, expiry: setTimeout(expire, KEPT_FOR_MS).unref() };
  idle.push(kept);
}
