import {
  ActivityFailure,
  type ActivityOptions,
  ApplicationFailure,
  type RetryPolicy,
  scheduleActivity,
  sleep,
} from "@temporalio/workflow";
import { DEFAULTS } from "../core/base/defaults.ts";
import { KEY_ERROR } from "../core/base/errors.ts";
import type { Retry } from "../core/base/retry.ts";
import { type Activities, type HandedBack, isHandedBack } from "../core/wire/activities.ts";

/** An activity keeps its own deadline and reports it well. Temporal's is later, for a worker that cannot. */
export const DEADLINE_SLACK_MS = 60_000;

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
    offer({ allowEagerDispatch }).catch((error: unknown) => unopened(error) ?? Promise.reject(error));
  let result = await attempt(true);
  const deadline = Date.now() + graceMs;
  for (let pause = 50; isHandedBack(result) && Date.now() < deadline; pause *= 1.5) {
    await sleep(Math.ceil(Math.min(pause, graceMs / 8)), { summary: "waits for a worker that can take it" });
    result = await attempt(false);
  }
  return result;
}

/** A worker that lacks a key cannot read its task, so it has done nothing, and cannot say so in a result. */
export function unopened(error: unknown): HandedBack | undefined {
  const cause = error instanceof ActivityFailure ? error.cause : undefined;
  return cause instanceof ApplicationFailure && cause.type === KEY_ERROR ? { handedBack: cause.message } : undefined;
}
