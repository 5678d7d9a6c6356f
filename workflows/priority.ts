import type { Priority as TemporalPriority } from "@temporalio/common";
import {
  ActivityFailure,
  type ActivityInput,
  patched,
  scheduleActivity,
  TimeoutFailure,
  type WorkflowOutboundCallsInterceptor,
} from "@temporalio/workflow";
import type { CallTask } from "../core/wire/activities.ts";
import { type Paced, PRIORITY_KEYS, type Priority } from "../core/wire/quota.ts";
import { perRun } from "./per-run.ts";
import type { StateView } from "./state.ts";

/** Temporal's priorities are strict, so a batch activity that has had no slot for this long joins the live ones. */
const AGE_MS = 60_000;
/** Its weight among them, on a server with fairness. */
const AGED_WEIGHT = 0.1;

const run = perRun((): { state?: StateView } => ({}));

/** From now on, this run's activities and children get the priority of its turn and the share of its owner. */
export function prioritize(state: StateView): void {
  run().state = state;
}

export function priorityOf({ turn }: StateView): Priority {
  return turn?.priority === "batch" ? "batch" : "live";
}

export function fairShareOf({ fairnessKey }: StateView): TemporalPriority {
  return { priorityKey: PRIORITY_KEYS.live, fairnessKey };
}

/** A child that is no conversation needs no more than this, since Temporal passes a workflow's priority on. */
export const applyPriority: WorkflowOutboundCallsInterceptor = {
  startChildWorkflowExecution(input, next) {
    const { state } = run();
    return next(state ? { ...input, options: { ...input.options, priority: temporalPriorityOf(state) } } : input);
  },
  scheduleActivity(input, next) {
    const { state } = run();
    if (!state || input.options.priority) return next(input);
    const priority = temporalPriorityOf(state);
    const options = { ...input.options, priority };
    if (priorityOf(state) === "live" || options.scheduleToStartTimeout) return next({ ...input, options });
    const aged = { ...options, priority: { ...fairShareOf(state), fairnessWeight: AGED_WEIGHT } };
    if (!mayWait(input) || !patched("age-batch")) return next({ ...input, options: aged });
    return next({ ...input, options: { ...options, scheduleToStartTimeout: AGE_MS } }).catch((error: unknown) => {
      const cause = error instanceof ActivityFailure ? error.cause : undefined;
      if (!(cause instanceof TimeoutFailure) || cause.timeoutType !== "SCHEDULE_TO_START") throw error;
      return scheduleActivity(input.activityType, input.args, aged);
    });
  },
};

function temporalPriorityOf(state: StateView): TemporalPriority {
  return { ...fairShareOf(state), priorityKey: PRIORITY_KEYS[priorityOf(state)] };
}

/**
 * A request with a permit has had its wait. And a call that Temporal retries cannot be scheduled anew if it has an
 * effect, since that would lose an earlier attempt's mark.
 */
function mayWait({ args, options }: ActivityInput): boolean {
  const { quota, marks } = (args[0] ?? {}) as Paced & Pick<CallTask, "marks">;
  return quota?.charged === undefined && (!marks || options.retry?.maximumAttempts === 1);
}
