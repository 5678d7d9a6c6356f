import { hasWorker, noWorkerMessage } from "./rpc.ts";
import type { Session } from "./session.ts";

const LOOK_EVERY_MS = 5000;

/**
 * A deploy and a misspelt task queue look the same from here, and a message must wait through the first. So the client
 * warns, once until it has seen a worker again.
 */
export async function warnIfNoWorker(session: Session): Promise<void> {
  const { workerLook: look } = session;
  if (performance.now() - look.at < LOOK_EVERY_MS) return;
  look.at = performance.now();
  const isPolled = await hasWorker(session).catch(() => undefined);
  if (isPolled === undefined) return;
  if (!isPolled && !look.hasWarned) {
    process.emitWarning(`${noWorkerMessage(session)} Messages wait until then.`, { code: "OUTLAST_NO_WORKER" });
  }
  look.hasWarned = !isPolled;
}

/** For a wait that has no limit. A worker that has stopped is listed for a while, so one look is not enough. */
export function warningIfNoWorker<T>(session: Session, work: Promise<T>): Promise<T> {
  const timer = setInterval(() => void warnIfNoWorker(session), LOOK_EVERY_MS);
  return work.finally(() => clearInterval(timer));
}
