// Starts a foreign tool's activity or workflow, and reads from Temporal's failures what is known of how it ended.
import {
  ActivityFailure,
  ApplicationFailure,
  CancellationScope,
  CancelledFailure,
  ChildWorkflowFailure,
  getExternalWorkflowHandle,
  scheduleActivity,
  startChild,
  TimeoutFailure,
  workflowInfo,
} from "@temporalio/workflow";
import type { Json } from "../../core/base/json.ts";
import { causeOf } from "../../core/base/text.ts";
import { formatMs } from "../../core/base/time.ts";
import type { CallContext } from "../../core/define/foreign-tool.ts";
import type { ForeignSpec, ToolSpec } from "../../core/journal/spec.ts";
import type { HandOver } from "../../core/wire/activities.ts";
import { retryPolicyOf, runActivity } from "../activities.ts";
import type { PreparedCall } from "../calls/task.ts";
import { argumentsOf, summaryOf } from "../operator/summaries.ts";

type Kind = "failed" | "timeout" | "unavailable" | "cancelled";

export type Ending =
  | { type: "returned"; result: Json }
  /** None of the tool's code has run. With `mayRetry`, a worker that is being deployed may know the tool. */
  | { type: "not_started"; kind: Kind; message: string; mayRetry?: true }
  /** With `isFinal`, the tool threw a non-retryable failure. */
  | { type: "failed"; kind: Kind; message: string; attempts?: number; isFinal?: boolean };

export interface Started {
  /** It never rejects. */
  ending: Promise<Ending>;
  cancel(): void;
  /** Terminates a workflow that no worker has got through its first task. Undefined if one has. */
  withdraw(kind: Kind): Promise<Ending | undefined>;
}

/** The details that Temporal's server gives when it cancels an activity that no worker has. */
const CANCELLED_IN_QUEUE = "ACTIVITY_ID_NOT_STARTED";

export function startForeign(prepared: PreparedCall, foreign: ForeignSpec, handed: HandOver): Started {
  const { tool } = prepared;
  const { actor, input, hook } = prepared.task();
  const context: CallContext = { actor, idempotencyKey: handed.idempotencyKey };
  const start = {
    args: [handed.input, context],
    // The UI puts a workflow's summary into a URL, so only an activity's has the arguments.
    summary: summaryOf(tool.name, foreign.type === "activity" && !hook && argumentsOf(input)),
    retry: retryPolicyOf(tool.effect === "once" ? { ...tool.retry, attempts: 1 } : tool.retry),
  };
  return (foreign.type === "activity" ? startActivity : startWorkflow)(tool, foreign, start);
}

interface StartOptions {
  args: unknown[];
  summary: string;
  retry: ReturnType<typeof retryPolicyOf>;
}

function startActivity(tool: ToolSpec, foreign: ForeignSpec, { args, ...options }: StartOptions): Started {
  const scope = new CancellationScope();
  const running = scope.run(() =>
    scheduleActivity<Json>(foreign.name, args, {
      ...options,
      taskQueue: foreign.taskQueue,
      scheduleToStartTimeout: tool.queueMs,
      startToCloseTimeout: tool.timeoutMs,
      heartbeatTimeout: foreign.heartbeatMs,
      cancellationType: "WAIT_CANCELLATION_COMPLETED",
      allowEagerDispatch: false,
    }),
  );
  return {
    ending: running.then(returned, (error: unknown) => activityEnding(tool, foreign, error)),
    cancel: () => scope.cancel(),
    withdraw: async () => undefined,
  };
}

function startWorkflow(tool: ToolSpec, foreign: ForeignSpec, { args, summary, retry }: StartOptions): Started {
  const workflowId = `${workflowInfo().workflowId}/${foreign.type}`;
  const starting = CancellationScope.nonCancellable(() =>
    startChild(foreign.name, {
      workflowId,
      args,
      retry,
      taskQueue: foreign.taskQueue,
      staticSummary: summary,
      parentClosePolicy: "REQUEST_CANCEL",
      workflowIdReusePolicy: "REJECT_DUPLICATE",
    }),
  );
  // By its id alone, so that it reaches whichever run is the newest.
  const cancel = (): Promise<void> =>
    CancellationScope.nonCancellable(() => getExternalWorkflowHandle(workflowId).cancel());
  return {
    ending: starting.then((child) => child.result()).then(returned, (error: unknown) => failed(tool, error)),
    cancel: () => void starting.then(cancel).catch(() => {}),
    async withdraw(kind) {
      const runId = (await starting.catch(() => undefined))?.firstExecutionRunId;
      if (!runId) return undefined;
      const options = { startToCloseTimeout: "1m", retry: { maximumAttempts: 5 } } as const;
      const found = await CancellationScope.nonCancellable(() =>
        runActivity("outlast.withdraw", { workflowId, runId }, options).catch(() => "running" as const),
      );
      if (found === "running") return undefined;
      if (found === "untouched") return { type: "not_started", kind, message: noWorker(tool, foreign, kind) };
      const message = `No worker on the task queue "${foreign.taskQueue}" could begin the workflow ${foreign.name}.`;
      return { type: "failed", kind, message };
    },
  };
}

function returned(result: Json | undefined): Ending {
  return { type: "returned", result: result ?? null };
}

function activityEnding(tool: ToolSpec, foreign: ForeignSpec, error: unknown): Ending {
  const cause = error instanceof ActivityFailure ? error.cause : error;
  // Where Temporal retries, an earlier attempt may have had the effect.
  const neverRan = (kind: Kind, message: string, mayRetry?: true): Ending =>
    tool.effect === "idempotent" ? { type: "failed", kind, message } : { type: "not_started", kind, message, mayRetry };
  if (cause instanceof TimeoutFailure && cause.timeoutType === "SCHEDULE_TO_START")
    return neverRan("unavailable", noWorker(tool, foreign, "unavailable"));
  if (cause instanceof CancelledFailure && cause.details[0] === CANCELLED_IN_QUEUE)
    return neverRan("cancelled", noWorker(tool, foreign, "cancelled"));
  if (!isUnregistered(cause, foreign.name)) return failed(tool, error);
  const message = `The worker on the task queue "${foreign.taskQueue}" has no activity named ${foreign.name}.`;
  return tool.effect === "once" ? neverRan("unavailable", message, true) : neverRan("unavailable", message);
}

/** How the TypeScript and Python SDKs fail an activity that their worker lacks. The type alone may be a user's own. */
function isUnregistered(cause: unknown, name: string): boolean {
  if (!(cause instanceof ApplicationFailure) || cause.type !== "NotFoundError") return false;
  return (
    cause.message.startsWith(`Activity function ${name} `) && /is not registered on this worker/i.test(cause.message)
  );
}

function failed(tool: ToolSpec, error: unknown): Ending {
  const isWrapped = error instanceof ActivityFailure || error instanceof ChildWorkflowFailure;
  const cause = isWrapped ? error.cause : error;
  const isSpent = isWrapped && error.retryState === "MAXIMUM_ATTEMPTS_REACHED" && tool.effect !== "once";
  const attempts = isSpent ? tool.retry.attempts : undefined;
  if (cause instanceof TimeoutFailure) {
    const message =
      cause.timeoutType === "HEARTBEAT"
        ? "Its worker stopped or stalled."
        : `It did not finish within ${formatMs(tool.timeoutMs)}.`;
    return { type: "failed", kind: "timeout", message, attempts };
  }
  const isFinal = cause instanceof ApplicationFailure && cause.nonRetryable === true;
  return { type: "failed", kind: "failed", message: causeOf(cause), attempts, isFinal };
}

function noWorker({ queueMs = 0 }: ToolSpec, { taskQueue }: ForeignSpec, kind: Kind): string {
  if (kind === "cancelled") return "It was cancelled before it began.";
  return `No worker on the task queue "${taskQueue}" took the call${kind === "timeout" ? "" : ` within ${formatMs(queueMs)}`}.`;
}
