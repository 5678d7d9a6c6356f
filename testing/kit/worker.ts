import { createWorker, type Worker, type WorkerOptions } from "../../workers/index.ts";

export interface RestartableWorker {
  restart(): Promise<void>;
  stop(): Promise<void>;
}

/** A worker in this process. Restarts and the stop happen one at a time, and nothing starts after the stop. */
export async function startWorker(
  options: WorkerOptions,
  onCrash: (error: unknown) => void,
): Promise<RestartableWorker> {
  const start = async (): Promise<Worker> => {
    const worker = await createWorker({ ...options, shutdownGrace: "1ms" });
    worker.run().catch(onCrash);
    return worker;
  };
  let current: Promise<Worker | undefined> = Promise.resolve(await start());
  const replace = async (next: () => Promise<Worker | undefined>): Promise<void> => {
    current = current.then((worker) => worker?.shutdown().then(next));
    await current;
  };
  return { restart: () => replace(start), stop: () => replace(async () => undefined) };
}
