import { setTimeout as delay } from "node:timers/promises";
import type { Connection } from "@temporalio/client";
import { Deadline, timedOut } from "../../core/base/abort.ts";
import { UnavailableError } from "../../core/base/errors.ts";
import { unreachableMessage } from "../../core/base/settings.ts";
import { formatMs } from "../../core/base/time.ts";
import { somePollersOf, stillPolling } from "../../temporal/pollers.ts";
import { isTransient } from "./failures.ts";
import type { Session } from "./session.ts";

/** A request that went to a worker which then died is never answered, so each try is kept short. */
const TRY_MS = 10_000;
const PAUSE_MS = { first: 20, longest: 1000 };
/** The share of the timeout after which a wait checks for a worker. The default of 6 s lets a new worker start. */
const WORKER_CHECK_SHARE = 0.4;
const WORKER_CHECK_MS = 5000;
/** The deadline of a long poll, which the server answers within 20 s even if nothing has happened. */
export const LONG_POLL_MS = 40_000;

/** Temporal answers, and no worker does. */
export class NoWorkerError extends UnavailableError {}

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
export async function retrying<T>(signal: AbortSignal, work: () => Promise<T>): Promise<T> {
  for (let pause = PAUSE_MS.first; ; pause = Math.min(pause * 2, PAUSE_MS.longest)) {
    try {
      return await work();
    } catch (error) {
      signal.throwIfAborted();
      if (!isTransient(error)) throw error;
    }
    await sleep(pause, signal);
  }
}

export function retryingRpc<T>(session: Session, signal: AbortSignal, send: () => Promise<T>, ms?: number): Promise<T> {
  return retrying(signal, () => rpc(session, signal, send, ms));
}

/** Fails `work` at the client's timeout, or sooner if no worker polls. The error blames Temporal or the workers. */
export async function withTimeout<T>(session: Session, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const { timeoutMs, closing, settings } = session;
  const late = `No worker on the task queue "${settings.taskQueue}" answered within ${formatMs(timeoutMs)}.`;
  const fix = `Check that one is running, ${settings.storage ? "reaches OUTLAST_STORAGE, and is" : "and"} not overloaded.`;
  let reason: UnavailableError = new NoWorkerError(`${late} ${fix}`);
  const deadline = new Deadline(closing).in(timeoutMs, () => reason);
  const diagnose = async (): Promise<void> => {
    const known = reason;
    reason = new UnavailableError(unreachableMessage(settings));
    if (await hasWorker(session, deadline.signal)) reason = known;
    else deadline.abort(new NoWorkerError(noWorkerMessage(session)));
  };
  const check = setTimeout(() => diagnose().catch(() => {}), timeoutMs * WORKER_CHECK_SHARE);
  return deadline.run(work).finally(() => clearTimeout(check));
}

/** A request that is safe to repeat, within the client's timeout. */
export function request<T>(session: Session, send: () => Promise<T>): Promise<T> {
  return withTimeout(session, (signal) => retryingRpc(session, signal, send));
}

export async function hasWorker(session: Session, signal?: AbortSignal): Promise<boolean> {
  const ask = () => somePollersOf(session.temporal.workflowService, session.settings);
  const pollers = await rpc(session, signal, ask).catch((cause: unknown) => {
    throw isTransient(cause) ? new UnavailableError(unreachableMessage(session.settings), { cause }) : cause;
  });
  return (await stillPolling(pollers, session.serverNow)).length > 0;
}

/** Unlike Node's `setTimeout`, it rejects with the signal's own reason. */
export function sleep(ms: number, signal: AbortSignal): Promise<void> {
  return delay(ms, undefined, { signal }).catch(() => signal.throwIfAborted());
}

function noWorkerMessage({ settings: { taskQueue, namespace } }: Session): string {
  const fix = "Start one with `outlast worker` or `outlast dev`, or set OUTLAST_TASK_QUEUE to the workers' queue.";
  return `No worker is polling the task queue "${taskQueue}" in the namespace "${namespace}". ${fix}`;
}

/**
 * A client cannot tell a deploy from a misspelt task queue, and a message must wait through a deploy. So it warns
 * instead of failing, and warns again only after it has seen a worker.
 */
export async function warnIfNoWorker(session: Session): Promise<void> {
  const { workerCheck: last } = session;
  if (performance.now() - last.at < WORKER_CHECK_MS) return;
  last.at = performance.now();
  const isPolled = await hasWorker(session).catch(() => undefined);
  if (isPolled === undefined) return;
  if (!isPolled && !last.hasWarned) {
    process.emitWarning(`${noWorkerMessage(session)} Messages wait until then.`, { code: "OUTLAST_NO_WORKER" });
  }
  last.hasWarned = !isPolled;
}

/** For a wait with no timeout. It checks repeatedly, since Temporal lists a stopped worker for a while. */
export function withNoWorkerWarning<T>(session: Session, work: Promise<T>): Promise<T> {
  const timer = setInterval(() => void warnIfNoWorker(session), WORKER_CHECK_MS);
  return work.finally(() => clearInterval(timer));
}
