// What Temporal's server knows of a conversation's newest run. None of it needs a worker.

import type { WorkflowExecutionDescription } from "@temporalio/client";
import { ConversationError } from "../../core/base/errors.ts";
import { isNotFound } from "../../temporal/grpc.ts";
import type { Execution } from "../../temporal/visibility.ts";
import { noConversation } from "./failures.ts";
import type { Address } from "./link.ts";
import { request, retryingRpc } from "./rpc.ts";

export function describe({ session, workflowId }: Address, signal: AbortSignal): Promise<WorkflowExecutionDescription> {
  return retryingRpc(session, signal, () => session.temporal.workflow.getHandle(workflowId).describe());
}

/** Like `describe`, with our own error for a conversation that does not exist. */
export function newestRun(address: Address, signal: AbortSignal): Promise<WorkflowExecutionDescription> {
  return describe(address, signal).catch((error: unknown) => {
    throw isNotFound(error) ? noConversation(address.workflowId) : error;
  });
}

/** The newest run in the shape of Temporal's list, without the list's lag. Its memo is not decoded. */
export async function describeRun({ session, workflowId }: Address): Promise<Execution | undefined> {
  const newest = { namespace: session.settings.namespace, execution: { workflowId } };
  const described = request(session, () => session.temporal.workflowService.describeWorkflowExecution(newest));
  return (await unlessNotFound(described))?.workflowExecutionInfo ?? undefined;
}

/** Whether Temporal has the conversation, open or closed. */
export async function exists({ session, workflowId }: Address): Promise<boolean> {
  const handle = session.temporal.workflow.getHandle(workflowId);
  return (await unlessNotFound(request(session, () => handle.describe()))) !== undefined;
}

export function isOpen({ status }: WorkflowExecutionDescription): boolean {
  return status.name === "RUNNING" || status.name === "CONTINUED_AS_NEW";
}

export function unlessNotFound<T>(work: Promise<T>): Promise<T | undefined> {
  return work.catch((error: unknown) => (isNotFound(error) ? undefined : Promise.reject(error)));
}

export function endedError({ workflowId }: Address, fix: string, messageId?: string): ConversationError {
  return new ConversationError("ended", `${workflowId} has ended. ${fix}`, { messageId });
}
