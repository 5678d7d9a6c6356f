import { createHook } from "node:async_hooks";
import type { Context } from "@temporalio/activity";
import type { ActivityInterceptorsFactory } from "@temporalio/worker";
import { currentActivity, describeActivity } from "./stray-errors.ts";

const CHECK_MS = 500;
const REPORTED_MS = 2000;
/** Shorter callbacks are not traced to their activity, which keeps the hook cheap. */
const COUNTED_MS = 1;

/** How long each activity's callbacks have run since the last check. A block may be many short ones in a row. */
const spent = new Map<Context, number>();
let runningCalls = 0;
let callbackStartedAt = 0;
let checkedAt = 0;
let interval: NodeJS.Timeout | undefined;

const hook = createHook({
  before() {
    callbackStartedAt = performance.now();
  },
  after() {
    const now = performance.now();
    const activity = now - callbackStartedAt >= COUNTED_MS && currentActivity();
    if (activity) spent.set(activity, (spent.get(activity) ?? 0) + now - callbackStartedAt);
    callbackStartedAt = now;
  },
});

/** Logs which tool has blocked the event loop. It watches only while a call runs, and once for the whole process. */
export const watchEventLoop: ActivityInterceptorsFactory = ({ info }) => {
  if (info.activityType.startsWith("outlast.")) return {};
  return {
    inbound: {
      execute(input, next) {
        if (runningCalls++ === 0) start();
        return next(input).finally(() => {
          if (--runningCalls === 0) stop();
        });
      },
    },
  };
};

function start(): void {
  checkedAt = callbackStartedAt = performance.now();
  interval = setInterval(check, CHECK_MS).unref();
  hook.enable();
}

function stop(): void {
  hook.disable();
  clearInterval(interval);
  check();
}

function check(): void {
  const blockedMs = performance.now() - checkedAt;
  checkedAt += blockedMs;
  if (blockedMs >= REPORTED_MS) report(blockedMs);
  spent.clear();
}

function report(blockedMs: number): void {
  const [activity, ms = 0] = [...spent].sort(([, one], [, other]) => other - one)[0] ?? [];
  const seconds = (duration: number): string => `${(duration / 1000).toFixed(1)} s`;
  if (ms < blockedMs / 3) {
    const causes = "The process was paused or short of CPU, or code outside any one tool blocked it.";
    describeActivity(undefined).log.warn(`The event loop stood still for ${seconds(blockedMs)}. ${causes}`);
    return;
  }
  const { name, log } = describeActivity(activity);
  const fix = "Use asynchronous I/O, and move long computations to a thread or a command tool.";
  log.warn(`${name} blocked the event loop for ${seconds(ms)}, which held up everything on this worker. ${fix}`);
}
