import { type ActivityOptions, type RetryPolicy, scheduleActivity, sleep } from "@temporalio/workflow";
import { DEFAULTS } from "../core/defaults.ts";
import type { Retry } from "../core/retry.ts";
import { type Activities, type HandedBack, isHandedBack } from "../core/work.ts";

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
  let result = await offer({ allowEagerDispatch: true });
  const deadline = Date.now() + graceMs;
  for (let pause = 50; isHandedBack(result) && Date.now() < deadline; pause *= 1.5) {
    await sleep(Math.ceil(Math.min(pause, graceMs / 8)));
    result = await offer({ allowEagerDispatch: false });
  }
  return result;
}
