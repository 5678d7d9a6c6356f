import { errorFields, logsContent } from "../core/base/log-content.ts";
import { culpritOf, currentActivity } from "./culprit.ts";

/**
 * For a process that is only a worker. Node would end it at an error that nothing catches, and the outcome of every
 * running `once` call would be lost with it. This resolves at the first uncaught exception: that may have left any
 * code half done, so the caller must drain the worker and exit.
 */
export function catchStrayErrors(): Promise<void> {
  process.on("unhandledRejection", (error) => {
    logStray("left a rejected promise unhandled. Look for a missing await. The worker goes on.", error);
  });
  return new Promise((resolve) => {
    process.on("uncaughtException", (error, origin) => {
      // With --unhandled-rejections=strict, Node raises both events for a rejection.
      if (origin === "unhandledRejection") return;
      logStray("threw an exception that nothing caught. The worker exits once its running calls have ended.", error);
      process.exitCode = 1;
      resolve();
    });
  });
}

/** Node calls both handlers in the asynchronous context of the code that failed. */
function logStray(event: string, error: unknown): void {
  const { name, log } = culpritOf(currentActivity());
  log.error(`${name} ${event}`, logsContent(process.env) ? { error } : errorFields(error));
}
