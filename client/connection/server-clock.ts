import { randomUUID } from "node:crypto";
import { setTimeout as delay } from "node:timers/promises";
import type { Connection } from "@temporalio/client";
import { Deadline, timedOut } from "../../core/base/abort.ts";
import { somePollersOf } from "../../temporal/pollers.ts";

/** Nothing is ever scheduled on it. */
const TASK_QUEUE = "outlast:clock";
const TRUSTED_MS = 60_000;
const MEASURE_MS = 2000;
/** Temporal refuses a poll with a short deadline. */
const POLL_MS = 10_000;
const PAUSE_MS = 10;

/** Gives the time by the server's clock, which may be far from this machine's. It falls back to this machine's. */
export function serverClock(connection: Connection, namespace: string, closing: AbortSignal): () => Promise<number> {
  let measuredAt = -Infinity;
  // From `performance.now()`, which does not jump when this machine's clock is set.
  let offset = Promise.resolve<number | undefined>(undefined);
  return async () => {
    if (performance.now() - measuredAt > TRUSTED_MS) {
      measuredAt = performance.now();
      const last = offset;
      offset = measureOffset(connection, namespace, closing).catch(() => last);
    }
    const known = await offset;
    return known === undefined ? Date.now() : Math.round(performance.now() + known);
  };
}

/** Temporal has no request for its time. So this polls an empty task queue, and reads when the server saw that poll. */
async function measureOffset(connection: Connection, namespace: string, closing: AbortSignal): Promise<number> {
  const service = connection.workflowService;
  const identity = randomUUID();
  const lifetime = new Deadline(closing).in(MEASURE_MS, () => timedOut("Temporal did not list the poll."));
  const send = <T>(request: () => Promise<T>): Promise<T> =>
    connection.withDeadline(Date.now() + POLL_MS, () => connection.withAbortSignal(lifetime.signal, request));
  try {
    return await lifetime.run(async (signal) => {
      const poll = { namespace, taskQueue: { name: TASK_QUEUE }, identity };
      send(() => service.pollActivityTaskQueue(poll)).catch((error: unknown) => lifetime.abort(error));
      for (;;) {
        await delay(PAUSE_MS, undefined, { signal });
        const pollers = await send(() => somePollersOf(service, { namespace, taskQueue: TASK_QUEUE }, "activity"));
        const own = pollers.find((poller) => poller.identity === identity);
        // The server saw the poll before this moment, so the result lags a little, and is never ahead.
        if (own) return own.lastAccess - performance.now();
      }
    });
  } finally {
    lifetime.abort(new Error("The poll is no longer needed."));
  }
}
