import { Context } from "@temporalio/activity";
import type { WorkflowResult } from "../core/wire/conversation.ts";
import type { Retried, RunRecord } from "../core/wire/schedule.ts";
import { detailOfFailedRun } from "../temporal/failed-run.ts";
import { withHeartbeat } from "./heartbeat.ts";
import { describeRun, withDeadline } from "./workflow.ts";

/** Finds the answers of scheduled runs that were retried. Temporal tells a schedule only of the runs that it started. */
export function findRetried({ workflowIds, owner }: { workflowIds: string[]; owner: string }): Promise<Retried> {
  return withHeartbeat(async () => {
    const found: Retried = { answered: [], unanswered: [] };
    for (const workflowId of workflowIds) {
      const newest = await describeRun({ workflowId });
      const record = newest?.closeTime ? await recordOf(workflowId, newest.execution?.runId ?? "") : undefined;
      const run = record?.owner === owner ? record.run : undefined;
      if (run?.summary !== undefined) found.answered.push(run);
      if (newest && (!run || run.error)) found.unanswered.push(workflowId);
    }
    return found;
  });
}

async function recordOf(workflowId: string, runId: string): Promise<RunRecord | undefined> {
  const { client } = Context.current();
  try {
    const closed = client.workflow.getHandle(workflowId, runId);
    return ((await withDeadline(() => closed.result())) as WorkflowResult).schedule;
  } catch (error) {
    return detailOfFailedRun<RunRecord>(error);
  }
}
