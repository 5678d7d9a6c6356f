import { setTimeout as delay } from "node:timers/promises";
import type { Connection } from "@temporalio/client";
import { Deadline, timedOut } from "../../core/base/abort.ts";
import { UnavailableError } from "../../core/base/errors.ts";
import { unreachableMessage } from "../../core/base/settings.ts";
import { formatMs } from "../../core/base/time.ts";
import { somePollersOf, stillPolling } from "../../temporal/pollers.ts";
import { isPassing } from "./failures.ts";
import type { Session } from "./session.ts";

/** A request that went to a worker which then died is never answered, so each try is kept short. */
const TRY_MS = 10_000;
const PAUSE_MS = { first: 20, longest: 1000 };
/** Of the timeout. By default that is 6 s, in which a worker that was started beside the client comes up. */
const WORKER_CHECK_SHARE = 0.4;

/** One try at a request to Temporal. */
export function rpc<T>(
  { temporal, closing }: { temporal: Pick<Connection, "withDeadline" | "withAbortSignal">; closing: AbortSignal },
  signal: AbortSignal | undefined,
  send: () => Promise<T>,
  ms = TRY_MS,
): Promise<T> {
  return new Deadline(closing, signal)
    .in(ms + 500, () => timedOut("Temporal did not answer."))
    .run((limited) => temporal.withDeadline(Date.now() + ms, () => temporal.withAbortSignal(limited, send)));
}

/** Tries again through any outage, until `signal` aborts. `work` must be safe to repeat. */
export async function patiently<T>(signal: AbortSignal, work: () => Promise<T>): Promise<T> {
  for (let pause = PAUSE_MS.first; ; pause = Math.min(pause * 2, PAUSE_MS.longest)) {
    try {
      return await work();
    } catch (error) {
      signal.throwIfAborted();
      if (!isPassing(error)) throw error;
    }
    await sleep(pause, signal);
  }
}

/** Holds `work` to the client's timeout, and says who is not answering. With nobody polling, it says so sooner. */
export async function inTime<T>(session: Session, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const { timeoutMs, closing, settings } = session;
  const late = `No worker on the task queue "${settings.taskQueue}" answered within ${formatMs(timeoutMs)}.`;
  let reason = new UnavailableError(`${late} Check that one is running, and not overloaded.`);
  const deadline = new Deadline(closing).in(timeoutMs, () => reason);
  const diagnose = async (): Promise<void> => {
    const known = reason;
    reason = new UnavailableError(unreachableMessage(settings));
    if (await hasWorker(session, deadline.signal)) reason = known;
    else deadline.abort(new UnavailableError(noWorkerMessage(session)));
  };
  const check = setTimeout(() => diagnose().catch(() => {}), timeoutMs * WORKER_CHECK_SHARE);
  return deadline.run(work).finally(() => clearTimeout(check));
}

/** A request that is safe to repeat, within the client's timeout. */
export function request<T>(session: Session, send: () => Promise<T>): Promise<T> {
  return inTime(session, (signal) => patiently(signal, () => rpc(session, signal, send)));
}

export async function hasWorker(session: Session, signal?: AbortSignal): Promise<boolean> {
  const ask = () => somePollersOf(session.temporal.workflowService, session.settings);
  const pollers = await rpc(session, signal, ask).catch((cause: unknown) => {
    throw isPassing(cause) ? new UnavailableError(unreachableMessage(session.settings), { cause }) : cause;
  });
  return (await stillPolling(pollers, session.serverNow)).length > 0;
}

/** Unlike the platform's, it rejects with the signal's own reason. */
export function sleep(ms: number, signal: AbortSignal): Promise<void> {
  return delay(ms, undefined, { signal }).catch(() => signal.throwIfAborted());
}

export function noWorkerMessage({ settings: { taskQueue, namespace } }: Session): string {
  const fix = "Start one with `outlast worker` or `outlast dev`, or set OUTLAST_TASK_QUEUE to the workers' queue.";
  return `No worker is polling the task queue "${taskQueue}" in the namespace "${namespace}". ${fix}`;
}
