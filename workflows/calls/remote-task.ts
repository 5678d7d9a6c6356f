// Follows a call that its MCP server runs as a task. One activity asks the server how the task stands, and fails with
// the time of its next attempt for as long as the task runs. So hours of waiting hold no worker and add no history.
import {
  ActivityFailure,
  type ActivityOptions,
  ApplicationFailure,
  CancellationScope,
  isCancellation,
  scheduleActivity,
} from "@temporalio/workflow";
import type { Json } from "../../core/base/json.ts";
import { formatMs } from "../../core/base/time.ts";
import { failure, type Outcome, unknownOutcome } from "../../core/journal/outcome.ts";
import { CALL_FAILURE, type CallResult, type CallResultOf, isHandedBack } from "../../core/wire/activities.ts";
import { HELD_QUESTIONS_MS, type Paused } from "../../core/wire/paused.ts";
import { DEADLINE_SLACK_MS, untilTaken } from "../activities.ts";
import { summaryOf } from "../operator/summaries.ts";
import type { PreparedCall } from "./task.ts";

type End = CallResultOf<"outcome">;
type Following = { resume: Paused; input: Json | undefined };

const STOP = { startToCloseTimeout: "2m", retry: { maximumAttempts: 4, initialInterval: "500ms" } } as const;

/** Returns when the task has ended, asks the user, or has been stopped. */
export async function followTask(prepared: PreparedCall, following: Following): Promise<End> {
  const { tool, turn } = prepared;
  const dueAt = following.resume.task?.dueAt ?? 0;
  const late = failure("timeout", `Its task did not finish within ${formatMs(tool.taskMs ?? tool.timeoutMs)}.`);
  let why = late;
  try {
    while (!turn.cancelled && Date.now() < dueAt) {
      // A program's task is followed by one attempt, which holds its questions too.
      const scheduleToCloseTimeout = dueAt - Date.now() + HELD_QUESTIONS_MS + DEADLINE_SLACK_MS;
      const retry = { initialInterval: "1s", maximumInterval: "10s" } as const;
      const result = await ask(prepared, "follow", following, { scheduleToCloseTimeout, retry });
      if (result?.type === "outcome") return result;
      if (result && isHandedBack(result)) why = failure("unavailable", result.handedBack);
      if (result?.type !== "retry") break;
    }
  } catch (error) {
    if (!isCancellation(error)) throw error;
  }
  if (turn.cancelled) why = failure("cancelled", "It was cancelled.");
  return CancellationScope.nonCancellable(() => stopTask(prepared, following, why));
}

/** A task that had finished by then keeps its result. */
async function stopTask(prepared: PreparedCall, following: Following, why: Outcome): Promise<End> {
  const { effect } = prepared.tool;
  // An attempt at following it may still be open under the call's own id.
  const result = await ask(prepared, "stop", following, { ...STOP, activityId: `${prepared.task().callId}/stop` });
  const ended = result?.type === "outcome" ? result : undefined;
  if (ended && !ended.paused && !ended.outcome.consent) return ended;
  const isCancelled = ended?.paused?.task?.cancelled === true;
  const state = isCancelled ? "The server has cancelled its task." : "Its task may still be running.";
  if (effect === "once" && !isCancelled)
    return { type: "outcome", outcome: unknownOutcome(`${why.error?.message} ${state}`) };
  const note = effect === "read" ? state : `${state} It may have taken effect.`;
  return { type: "outcome", outcome: { ...why, note, ...(effect !== "read" && { unproven: true }) } };
}

/** Undefined if the activity came to nothing. Only a cancellation is thrown. */
async function ask(
  prepared: PreparedCall,
  mode: "follow" | "stop",
  { resume, input }: Following,
  options: ActivityOptions,
): Promise<CallResult | undefined> {
  const { tool, graceMs } = prepared;
  const { queue } = tool.policy;
  const offered = untilTaken(graceMs, (offer) => {
    const task = prepared.task();
    return scheduleActivity<CallResult>(tool.name, [{ ...task, input: input ?? task.input, mode, resume }], {
      activityId: task.callId,
      summary: summaryOf(mode === "follow" ? "follows its task" : "cancels its task"),
      heartbeatTimeout: tool.heartbeatMs,
      cancellationType: "TRY_CANCEL",
      ...offer,
      ...(queue && { taskQueue: queue, allowEagerDispatch: false }),
      ...(queue && mode === "stop" && { scheduleToStartTimeout: tool.queueMs }),
      ...options,
    });
  });
  try {
    return (await offered) as CallResult;
  } catch (error) {
    if (isCancellation(error) || !(error instanceof ActivityFailure)) throw error;
    const { cause } = error;
    return cause instanceof ApplicationFailure && cause.type === CALL_FAILURE ? (cause.details?.[0] as End) : undefined;
  }
}
