import { asyncLocalStorage, type Context } from "@temporalio/activity";
import { type Logger, Runtime } from "@temporalio/worker";

/** The activity that started the code that is running now. A timer or a promise keeps it after the activity's end. */
export function currentActivity(): Context | undefined {
  return asyncLocalStorage.getStore();
}

/** How a log line names an activity's code, and the logger that adds its conversation and call. */
export function culpritOf(activity: Context | undefined): { name: string; log: Pick<Logger, "warn" | "error"> } {
  if (!activity) return { name: "Code outside any tool", log: Runtime.instance().logger };
  const type = activity.info.activityType;
  return { name: `The ${type.startsWith("outlast.") ? "activity" : "tool"} ${type}`, log: activity.log };
}
