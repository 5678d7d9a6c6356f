import { asyncLocalStorage, type Context } from "@temporalio/activity";
import { type Logger, Runtime } from "@temporalio/worker";
import { errorFields, logsContent } from "../core/base/log-content.ts";

/**
 * Logs errors that nothing catches, in a process that is only a worker. Node would end the process, and lose the outcome
 * of every running `once` call. This resolves at the first uncaught exception: that may have left any code half done,
 * so the caller must drain the worker and exit.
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
  const { name, log } = describeActivity(currentActivity());
  log.error(`${name} ${event}`, logsContent(process.env) ? { error } : errorFields(error));
}

/** The activity that started the code that is running now. A timer or a promise keeps it after the activity's end. */
export function currentActivity(): Context | undefined {
  return asyncLocalStorage.getStore();
}

/** How a log line names an activity's code, and the logger that adds its conversation and call. */
export function describeActivity(activity: Context | undefined): { name: string; log: Pick<Logger, "warn" | "error"> } {
  if (!activity) return { name: "Code outside any tool", log: Runtime.instance().logger };
  const type = activity.info.activityType;
  return { name: `The ${type.startsWith("outlast.") ? "activity" : "tool"} ${type}`, log: activity.log };
}
