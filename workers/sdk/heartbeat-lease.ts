// A stopped worker hands its heartbeat thread to the next worker with the same server and credentials. Starting one
// costs more CPU than all the rest of a worker's start, which tests and evals would pay for each agent.
import { Worker as Thread } from "node:worker_threads";
import type { ThreadMessage, ThreadSettings } from "./heartbeat-thread.ts";

const KEPT_FOR_MS = 30_000;

const idle = new Map<Thread, { key: string; expiry: NodeJS.Timeout }>();

export interface Lease {
  /** Does nothing after `end`. */
  post(message: ThreadMessage): void;
  /** End each attempt first, or the thread goes on sending its heartbeats. */
  end(): void;
}

export function leaseThread(settings: ThreadSettings, onError: (error: Error) => void): Lease {
  const key = JSON.stringify(settings);
  let thread: Thread | undefined = (takeIdle(key) ?? startThread(settings)).on("error", onError);
  return {
    post: (message) => thread?.postMessage(message),
    end() {
      if (thread) keep(thread.off("error", onError), key);
      thread = undefined;
    },
  };
}

function startThread(workerData: ThreadSettings): Thread {
  // Without the process's own flags, the thread loads none of the application's `--import` hooks.
  const thread = new Thread(new URL("./heartbeat-thread.js", import.meta.url), { workerData, execArgv: [], env: {} });
  thread.on("error", () => idle.delete(thread)).unref();
  return thread;
}

function takeIdle(key: string): Thread | undefined {
  for (const [thread, kept] of idle) {
    if (kept.key !== key || thread.threadId === -1) continue;
    clearTimeout(kept.expiry);
    idle.delete(thread);
    return thread;
  }
  return undefined;
}

function keep(thread: Thread, key: string): void {
  const expire = (): void => {
    idle.delete(thread);
    void thread.terminate();
  };
  idle.set(thread, { key, expiry: setTimeout(expire, KEPT_FOR_MS).unref() });
}
