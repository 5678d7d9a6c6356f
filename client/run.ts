import { setTimeout as delay } from "node:timers/promises";
import { asyncLocalStorage, type Info } from "@temporalio/activity";
import { CancelledFailure } from "@temporalio/common";
import proto from "@temporalio/proto";
import { TurnError } from "../core/journal/turn-error.ts";
import type { Answer } from "../core/views/answer.ts";
import { rpc } from "./connection/rpc.ts";
import type { Session } from "./connection/session.ts";
import type { Turn } from "./turn.ts";

const CHECK_MS = 500;
const { PendingActivityState, WorkflowExecutionStatus } = proto.temporal.api.enums.v1;

/**
 * Waits for the answer of `client.run`. In a Temporal activity, it cancels the turn once the activity's workflow no
 * longer wants it. Otherwise an approval could still run a tool for a workflow that was cancelled.
 */
export async function answerOfRun(session: Session, turn: Turn): Promise<Answer> {
  const activity = asyncLocalStorage.getStore()?.info;
  if (!activity?.workflowExecution) return turn.answer();
  const watching = new AbortController();
  let isUnwanted = false;
  const watch = async (signal: AbortSignal): Promise<void> => {
    for (;;) {
      await delay(CHECK_MS, undefined, { signal, ref: false });
      isUnwanted ||= await isCancelled(session, activity, signal).catch(() => false);
      const isSent =
        isUnwanted &&
        (await turn.cancel().then(
          () => true,
          () => false,
        ));
      if (isSent) return;
    }
  };
  watch(watching.signal).catch(() => {});
  try {
    return await turn.answer();
  } catch (error) {
    const isOurs = isUnwanted && error instanceof TurnError && error.reason === "cancelled";
    throw isOurs ? new CancelledFailure("The activity was cancelled, and its turn with it.") : error;
  } finally {
    watching.abort();
  }
}

/**
 * The activity's own signal will not do. It needs heartbeats, and it also aborts on a timeout or a shutdown, when the
 * next attempt may join the same run. A later run of the workflow may join it too, so this asks for the newest.
 */
async function isCancelled(session: Session, activity: Info, signal: AbortSignal): Promise<boolean> {
  const { workflowId, runId } = activity.workflowExecution ?? {};
  const request = { namespace: activity.workflowNamespace, execution: { workflowId } };
  const { workflowExecutionInfo: run, pendingActivities } = await rpc(session, signal, () =>
    session.temporal.workflowService.describeWorkflowExecution(request),
  );
  if (run?.status !== WorkflowExecutionStatus.WORKFLOW_EXECUTION_STATUS_RUNNING)
    return run?.status !== WorkflowExecutionStatus.WORKFLOW_EXECUTION_STATUS_CONTINUED_AS_NEW;
  const own = pendingActivities.find(({ activityId }) => activityId === activity.activityId);
  return run.execution?.runId === runId && own?.state === PendingActivityState.PENDING_ACTIVITY_STATE_CANCEL_REQUESTED;
}
