// Lets a function that was written as a Temporal activity be a tool's `run`, and behave as it did.

import { setTimeout as delay } from "node:timers/promises";
import { asyncLocalStorage, type Context } from "@temporalio/activity";
import { CancelledFailure, type Duration, msToNumber } from "@temporalio/common";
import { type Json, jsonBytes } from "../core/base/json.ts";
import { SIZES } from "../core/base/sizes.ts";
import { causeOf, formatBytes } from "../core/base/text.ts";
import type { Call } from "./call.ts";
import { toJson } from "./results/to-json.ts";

const THROTTLE_MS = 1000;

/**
 * Runs `work` in an activity context of its own. The real one's heartbeat details hold the call's mark, which a
 * heartbeat of the tool's would erase. So the tool's details are kept inside them, as its checkpoint.
 */
export function asActivity<T>(call: Call, signal: AbortSignal, work: () => Promise<T>): Promise<T> {
  const real = asyncLocalStorage.getStore();
  if (!real) return work();
  const controller = new AbortController();
  const cancelled = new Promise<never>((_, reject) => {
    const cancel = (): void => {
      controller.abort(new CancelledFailure(causeOf(signal.reason)));
      reject(controller.signal.reason);
    };
    if (signal.aborted) cancel();
    else signal.addEventListener("abort", cancel, { once: true });
  });
  cancelled.catch(() => {});
  const { heartbeat, flush } = throttledHeartbeat(call);
  const own: Partial<Context> = {
    info: { ...real.info, attempt: call.attempt, heartbeatDetails: structuredClone(call.lastCheckpoint) },
    heartbeat,
    cancelled,
    cancellationSignal: controller.signal,
    sleep: (duration: Duration) =>
      delay(msToNumber(duration), undefined, { signal: controller.signal }).catch(() => cancelled),
  };
  return asyncLocalStorage.run(Object.assign(Object.create(real), own), work).finally(flush);
}

/**
 * An activity may heartbeat in a tight loop, and counts on the SDK to send only the newest details now and then. It may
 * also heartbeat from a timer, where a throw would end the process, so details that cannot be kept are only logged.
 */
function throttledHeartbeat({ checkpoint, logDetail }: Call): { heartbeat(details?: unknown): void; flush(): void } {
  let unsent: Json | undefined;
  let timer: NodeJS.Timeout | undefined;
  let hasWarned = false;
  const flush = (): void => {
    clearTimeout(timer);
    timer = undefined;
    if (unsent === undefined) return;
    void checkpoint(unsent);
    unsent = undefined;
    timer = setTimeout(flush, THROTTLE_MS).unref();
  };
  const heartbeat = (details?: unknown): void => {
    // Outlast's own heartbeats keep the attempt alive.
    if (details === undefined) return;
    try {
      unsent = checkpointOf(details);
    } catch (error) {
      if (!hasWarned) logDetail("warn", "Heartbeat details were not kept, so a retry finds older ones", causeOf(error));
      hasWarned = true;
    }
    if (!timer) flush();
  };
  return { heartbeat, flush };
}

function checkpointOf(details: unknown): Json {
  const { json } = toJson(details);
  if (jsonBytes(json) <= SIZES.checkpoint) return json;
  throw new Error(`They have ${formatBytes(jsonBytes(json))}, and the limit is ${formatBytes(SIZES.checkpoint)}.`);
}
