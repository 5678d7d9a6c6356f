import { setTimeout as delay } from "node:timers/promises";
import type { Client } from "../../client/index.ts";
import { UnavailableError } from "../../core/base/errors.ts";
import { resolveSettings } from "../../core/base/settings.ts";

const CHECK_EVERY_MS = 2000;
/** Long enough for a worker that was started just before. */
const WORKER_WAIT_MS = 5000;

/** Call it before a send: someone who gives up on a wrong task queue would not expect the message to run later. */
export async function expectWorker(client: Client): Promise<void> {
  for (const end = Date.now() + WORKER_WAIT_MS; !(await client.hasWorker()); await delay(200)) {
    if (Date.now() < end) continue;
    const { taskQueue } = resolveSettings({}, process.env);
    throw new UnavailableError(
      `No worker is polling the task queue "${taskQueue}", so nothing was sent. ` +
        'Start one with "outlast dev" or "outlast worker", or set OUTLAST_TASK_QUEUE to the workers\' queue.',
    );
  }
}

/** Calls `check` now and then until `work` ends. A check only informs, so its failure is not the work's. */
export async function whileWaiting<T>(work: Promise<T>, check: () => Promise<void>): Promise<T> {
  const done = new AbortController();
  const checkUntilDone = async (): Promise<void> => {
    for (;;) {
      await delay(CHECK_EVERY_MS, undefined, { signal: done.signal });
      await check().catch(() => {});
    }
  };
  checkUntilDone().catch(() => {});
  return work.finally(() => done.abort());
}

/** A check that says when the last worker or the server has gone, once for each time that it does. */
export function workerCheck(client: Client, say: (text: string) => void): () => Promise<void> {
  let said: string | undefined;
  return async () => {
    const trouble = await client.hasWorker().then(
      (found) =>
        found
          ? undefined
          : 'No worker is polling. This goes on once one starts: run "outlast worker" or "outlast dev".',
      (error: unknown) =>
        error instanceof UnavailableError ? "Temporal is not answering. This goes on once it does." : undefined,
    );
    if (trouble && trouble !== said) say(trouble);
    said = trouble;
  };
}
