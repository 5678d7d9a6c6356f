import { Context, type Info } from "@temporalio/activity";
import type { WorkflowService } from "@temporalio/client";
import type { ActivitySerializationContext } from "@temporalio/common";
import proto, { type temporal } from "@temporalio/proto";
import type { Queries } from "../core/wire/conversation.ts";
import { isNotFound } from "../temporal/grpc.ts";
import { queryCommitted } from "../temporal/query.ts";
import type { Execution } from "../temporal/visibility.ts";

const RPC_MS = 20_000;
const CONTINUED_AS_NEW = proto.temporal.api.enums.v1.WorkflowExecutionStatus.WORKFLOW_EXECUTION_STATUS_CONTINUED_AS_NEW;

/** The run that scheduled the current activity. */
export function currentRun(): { workflowId: string; runId: string } {
  return Context.current().info.workflowExecution as { workflowId: string; runId: string };
}

/** What the SDK tells a codec about an activity's payloads, for those that are sent around it. */
export function serializationContextOf(info: Info): ActivitySerializationContext {
  const { namespace, activityId, workflowExecution, isLocal } = info;
  return { type: "activity", namespace, activityId, workflowId: workflowExecution?.workflowId, isLocal };
}

/** Makes one request of the current activity's client. */
export function withDeadline<T>(request: () => Promise<T>): Promise<T> {
  return Context.current().client.withDeadline(Date.now() + RPC_MS, request);
}

export function queryRun<Name extends keyof Queries>(
  name: Name,
  input: Parameters<Queries[Name]>[0],
  runId = currentRun().runId,
): Promise<ReturnType<Queries[Name]>> {
  return queryWorkflow({ ...currentRun(), runId }, name, input);
}

/** Queries that run, or else the newest. */
export function queryWorkflow<Name extends keyof Queries>(
  { workflowId, runId }: { workflowId: string; runId?: string },
  name: Name,
  input: Parameters<Queries[Name]>[0],
): Promise<ReturnType<Queries[Name]>> {
  const query = { workflowId, runId, name, input, send: withDeadline };
  return queryCommitted(Context.current().client, query) as Promise<ReturnType<Queries[Name]>>;
}

/** Whether that run, or else the newest, has closed in any way but a rollover. */
export async function isGone(workflowId: string, runId?: string): Promise<boolean> {
  const info = await describeRun({ workflowId, runId });
  return !info || (Boolean(info.closeTime) && info.status !== CONTINUED_AS_NEW);
}

export async function hasRun(run: { workflowId: string; runId: string }): Promise<boolean> {
  return run.runId === currentRun().runId || (await describeRun(run)) !== undefined;
}

/** That run, or else the newest. Undefined if Temporal has none. */
export async function describeRun(
  execution: temporal.api.common.v1.IWorkflowExecution,
): Promise<Execution | undefined> {
  const found = await askTemporal((service, namespace) => service.describeWorkflowExecution({ namespace, execution }));
  return found?.workflowExecutionInfo ?? undefined;
}

/** One of Temporal's raw requests. Undefined if what it names is not there. */
export async function askTemporal<T>(
  request: (service: WorkflowService, namespace: string) => Promise<T>,
): Promise<T | undefined> {
  const { client } = Context.current();
  try {
    return await withDeadline(() => request(client.workflowService, client.options.namespace));
  } catch (error) {
    if (isNotFound(error)) return undefined;
    throw error;
  }
}
