// 0.1.0 was not woken when a model's activity ended after its turn had been cancelled. This release is, and a condition
// on the time or on the history's length could then come true earlier than it did when an old history was written.
// The SDK has no public way to leave conditions unchecked, so this sets the flag that it uses for refused updates.
import type { WorkflowInternalsInterceptor, WorkflowOutboundCallsInterceptor } from "@temporalio/workflow";
import { activator } from "./activator.ts";
import { perRun } from "./per-run.ts";

/** By the SDK's numbers for them. */
const modelActivities = perRun((): { newest?: number; ignored: unknown[] } => ({ ignored: [] }));

/** If nothing else comes with the end of the model's running activity, no condition is checked then. */
export function ignoreLateResult(): void {
  modelActivities().ignored.push(modelActivities().newest);
}

export const lateResults: WorkflowInternalsInterceptor & WorkflowOutboundCallsInterceptor = {
  scheduleActivity(input, next) {
    if (input.activityType === "outlast.model") modelActivities().newest = input.seq;
    return next(input);
  },
  activate(input, next) {
    const jobs = input.activation.jobs ?? [];
    if (
      jobs.length > 0 &&
      jobs.every(({ resolveActivity }) => modelActivities().ignored.includes(resolveActivity?.seq))
    )
      activator().checkConditions = false;
    next(input);
  },
};
