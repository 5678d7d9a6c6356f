import {
  ActivityFailure,
  type ActivityOptions,
  ApplicationFailure,
  isCancellation,
  patched,
  type RetryPolicy,
  scheduleActivity,
  sleep,
  TimeoutFailure,
} from "@temporalio/workflow";
import { DEFAULTS } from "../core/base/defaults.ts";
import { KEY_ERROR } from "../core/base/errors.ts";
import type { Retry } from "../core/base/retry.ts";
import { WORKER_LOST } from "../core/journal/outcome.ts";
import { type Activities, type HandedBack, isHandedBack } from "../core/wire/activities.ts";
import type { ModelQueue } from "../core/wire/quota.ts";

/** An activity enforces its own timeout, with a clearer error. Temporal's comes this much later, for a stuck worker. */
export const DEADLINE_SLACK_MS = 60_000;

/** How long to wait for a worker before the agent is known. An agent that no worker has is most likely a typing mistake. */
export const FIRST_GRACE_MS = 3000;

/** For an activity that only reads another workflow, and that a turn can do without. */
export const LOOK_UP = { startToCloseTimeout: "2m", retry: { maximumAttempts: 5 } } as const;

type ResultOf<Name extends keyof Activities> = Awaited<ReturnType<Activities[Name]>>;

export function runActivity<Name extends keyof Activities>(
  name: Name,
  task: Parameters<Activities[Name]>[0],
  options: ActivityOptions,
): Promise<ResultOf<Name>> {
  return scheduleActivity(name, [task], {
    heartbeatTimeout: DEFAULTS.heartbeatTimeout,
    cancellationType: "TRY_CANCEL",
    ...options,
  });
}

/** Runs an activity that a worker may hand back, and offers it to others for `graceMs`. */
export function offerActivity<Name extends keyof Activities>(
  name: Name,
  task: Parameters<Activities[Name]>[0],
  { graceMs = FIRST_GRACE_MS, ...options }: ActivityOptions & { graceMs?: number },
): Promise<ResultOf<Name> | HandedBack> {
  const offered = untilTaken(graceMs, (offer) => runActivity(name, task, { ...options, ...offer }) as Promise<object>);
  return offered as Promise<ResultOf<Name> | HandedBack>;
}

export function retryPolicyOf({ attempts, delayMs, factor, maxDelayMs }: Retry): RetryPolicy {
  return {
    maximumAttempts: attempts,
    initialInterval: delayMs,
    backoffCoefficient: factor,
    maximumInterval: maxDelayMs,
  };
}

/**
 * Offers work until a worker takes it, or `graceMs` after the first one hands it back. Only the first offer is eager,
 * since an eager one always goes to this same worker.
 */
export async function untilTaken<Result extends object>(
  graceMs: number,
  offer: (options: Pick<ActivityOptions, "allowEagerDispatch">) => Promise<Result | HandedBack>,
): Promise<Result | HandedBack> {
  const attempt = (allowEagerDispatch: boolean): Promise<Result | HandedBack> =>
    offer({ allowEagerDispatch }).catch((error: unknown) => handedBackForKey(error) ?? Promise.reject(error));
  let result = await attempt(true);
  const deadline = Date.now() + graceMs;
  for (let pause = 50; isHandedBack(result) && !isSentToQueue(result) && Date.now() < deadline; pause *= 1.5) {
    await sleep(Math.ceil(Math.min(pause, graceMs / 8)), { summary: "waits for a worker that can take it" });
    result = await attempt(false);
  }
  return result;
}

/** Whether a request was handed back to wait in its model's queue. A worker of an earlier release offered it again. */
export function isSentToQueue(result: object): result is HandedBack & { queue: ModelQueue } {
  return isHandedBack(result) && result.queue !== undefined && patched("model-quota");
}

/** A worker that lacks the encryption key cannot read its task and fails it. That counts as handing the task back. */
export function handedBackForKey(error: unknown): HandedBack | undefined {
  const cause = error instanceof ActivityFailure ? error.cause : undefined;
  return cause instanceof ApplicationFailure && cause.type === KEY_ERROR ? { handedBack: cause.message } : undefined;
}

/** Why an activity failed. A cancellation, or an error of the workflow's own, is thrown on. */
export function activityFailure(error: unknown): { type: string | undefined; message: string } {
  if (isCancellation(error) || !(error instanceof ActivityFailure)) throw error;
  const { cause } = error;
  if (cause instanceof TimeoutFailure) return { type: undefined, message: WORKER_LOST };
  const type = cause instanceof ApplicationFailure ? (cause.type ?? undefined) : undefined;
  return { type, message: cause?.message ?? error.message };
}
