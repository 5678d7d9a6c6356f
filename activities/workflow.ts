import { Context } from "@temporalio/activity";
import type { Queries } from "../core/wire.ts";
import { queryCommitted } from "../stores/committed.ts";

const RPC_MS = 20_000;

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
