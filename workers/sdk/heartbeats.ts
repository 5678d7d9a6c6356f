import { setMaxListeners } from "node:events";
import type { ActivityInterceptorsFactory, Worker as TemporalWorker } from "@temporalio/worker";
import { type HeartbeatHost, heartbeatHosts } from "../../activities/heartbeat.ts";
import type { BackupHeartbeats } from "./backup-heartbeats.ts";

export interface Heartbeats {
  interceptor: ActivityInterceptorsFactory;
  /** Follows the worker's shutdown, which the SDK also begins by itself on a signal. */
  attach(worker: TemporalWorker): void;
  close(): Promise<void>;
}

/** The worker's side of its activities' heartbeats. */
export function hostHeartbeats(backup: BackupHeartbeats): Heartbeats {
  const grace = new AbortController();
  // Every running activity listens.
  setMaxListeners(0, grace.signal);
  let timer: NodeJS.Timeout | undefined;
  const host: HeartbeatHost = {
    graceOver: grace.signal,
    backUp: (context, envelope) => backup.backUp(context, envelope),
    release: (context) => backup.release(context),
  };
  return {
    interceptor(context) {
      heartbeatHosts.set(context, host);
      return {};
    },
    attach(worker) {
      const shutdown = worker.shutdown.bind(worker);
      worker.shutdown = (): void => {
        shutdown();
        timer ??= setTimeout(() => grace.abort(), worker.options.shutdownGraceTimeMs);
      };
    },
    close() {
      clearTimeout(timer);
      grace.abort();
      return backup.close();
    },
  };
}
