import { Context } from "@temporalio/activity";
import { WorkflowFailedError } from "@temporalio/client";
import { ApplicationFailure, CancelledFailure } from "@temporalio/common";
import type { JoinTask } from "../core/wire/activities.ts";
import { contentHashOf, type TurnStatus, type WorkflowResult } from "../core/wire/conversation.ts";
import { queryCommitted } from "../temporal/query.ts";
import { expectedFailure } from "./failures.ts";
import { withHeartbeat } from "./heartbeat.ts";
import { isGone, withDeadline } from "./workflow.ts";

/**
 * Gives `runAgent` the result of a run that was started before, which a workflow cannot wait for by itself. While that
 * run is open this fails, and Temporal's retries ask again, so the wait holds no worker and adds no history.
 */
export function joinRun({ workflowId, message }: JoinTask): Promise<WorkflowResult> {
  const { client } = Context.current();
  const refuse = (type: string, why: string): Error =>
    expectedFailure({ type, message: `${workflowId} ${why}`, nonRetryable: true });
  const conflict = (): Error => refuse("conflict", "was begun with another message or actor. Use a new id.");
  const { id: actorId, tenant } = message.actor;
  const content = contentHashOf(message);

  return withHeartbeat(async () => {
    if (!(await isGone(workflowId))) {
      const input = { messageId: message.id, actorId, tenant, own: true, content };
      const status = await queryCommitted(client, {
        workflowId,
        runId: undefined,
        name: "turn",
        input,
        send: withDeadline,
      });
      throw (status as TurnStatus).state === "unknown" ? conflict() : expectedFailure({ message: "It is running." });
    }
    const result: Partial<WorkflowResult> | undefined = await withDeadline(() =>
      client.workflow.getHandle(workflowId).result(),
    ).catch((error: unknown) => {
      if (!(error instanceof WorkflowFailedError)) throw error;
      if (error.cause instanceof ApplicationFailure) return error.cause.details?.[0];
      const reason = error.cause instanceof CancelledFailure ? "cancelled" : "terminated";
      throw refuse(reason, `was ${reason} before the turn ended.`);
    });
    const { last, ...owner } = result ?? {};
    const isOwn = owner.actorId === actorId && owner.tenant === tenant;
    if (!isOwn || !last || last.messageId !== message.id || last.content !== content) throw conflict();
    return result as WorkflowResult;
  });
}
