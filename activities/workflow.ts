import { Context } from "@temporalio/activity";
import proto from "@temporalio/proto";
import type { Queries } from "../core/wire.ts";
import { queryCommitted } from "../stores/committed.ts";
import { isGrpcNotFound } from "../stores/run-inputs.ts";

const RPC_MS = 20_000;
const CONTINUED_AS_NEW = proto.temporal.api.enums.v1.WorkflowExecutionStatus.WORKFLOW_EXECUTION_STATUS_CONTINUED_AS_NEW;

/** The run that scheduled the current activity. */
export function currentRun(): { workflowId: string; runId: string } {
  return Context.current().info.workflowExecution as { workflowId: string; runId: string };
}

export function queryRun<Name extends keyof Queries>(
  name: Name,
  input: Parameters<Queries[Name]>[0],
): Promise<ReturnType<Queries[Name]>> {
  const { client } = Context.current();
  const { workflowId, runId } = currentRun();
  const send = <T>(request: () => Promise<T>): Promise<T> => client.withDeadline(Date.now() + RPC_MS, request);
  return queryCommitted(client, { workflowId, runId, name, input, send }) as Promise<ReturnType<Queries[Name]>>;
}

export async function isGone(workflowId: string): Promise<boolean> {
  const { client } = Context.current();
  const request = { namespace: client.options.namespace, execution: { workflowId } };
  try {
    const { workflowExecutionInfo: info } = await client.withDeadline(Date.now() + RPC_MS, () =>
      client.workflowService.describeWorkflowExecution(request),
    );
    return Boolean(info?.closeTime) && info?.status !== CONTINUED_AS_NEW;
  } catch (error) {
    if (isGrpcNotFound(error)) return true;
    throw error;
  }
}
