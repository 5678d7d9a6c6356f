import type { temporal } from "@temporalio/proto";
import type { ActorName } from "../../core/base/actor.ts";
import type { Actor } from "../../core/define/tool.ts";
import type { Updates } from "../../core/wire/conversation.ts";
import { isNotFound } from "../../temporal/grpc.ts";
import { ANONYMOUS } from "../connection/actor.ts";
import { noConversation, refusalIn } from "../connection/failures.ts";
import { invalidInput } from "../connection/input.ts";
import { type Address, withLink } from "../connection/link.ts";
import { request } from "../connection/rpc.ts";
import { exists, hasEnded, statusOf } from "../control.ts";

export async function ownerOf(address: Address): Promise<Actor> {
  const { actor, actorId = ANONYMOUS.id } = await statusOf(address);
  return actor ?? { id: actorId };
}

export async function adopt(address: Address, { id, tenant }: ActorName): Promise<void> {
  if (tenant === undefined) throw invalidInput("adopt() needs a handle whose actor has a tenant.");
  const handle = address.session.temporal.workflow.getHandle(address.workflowId);
  const input: Updates["adopt"] = { actorId: id, tenant };
  const send = (): Promise<unknown> => request(address.session, () => handle.executeUpdate("adopt", { args: [input] }));
  try {
    await withLink(address, (link) => link.inOrder(send));
  } catch (error) {
    if (!isNotFound(error)) throw refusalIn(error) ?? error;
    throw (await exists(address)) ? hasEnded(address, "It keeps its actor.") : noConversation(address.workflowId);
  }
}

/** The newest run as it is now, where Temporal's list lags. It needs no worker, and its memo is not decoded yet. */
export async function describeRun({
  session,
  workflowId,
}: Address): Promise<temporal.api.workflow.v1.IWorkflowExecutionInfo | undefined> {
  const newest = { namespace: session.settings.namespace, execution: { workflowId } };
  return request(session, () => session.temporal.workflowService.describeWorkflowExecution(newest)).then(
    ({ workflowExecutionInfo }) => workflowExecutionInfo ?? undefined,
    (error: unknown) => (isNotFound(error) ? undefined : Promise.reject(error)),
  );
}
