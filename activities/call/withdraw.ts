import type { Withdrawal } from "../../core/wire/activities.ts";
import { withHeartbeat } from "../heartbeat.ts";
import { askTemporal } from "../workflow.ts";

type Run = { workflowId: string; runId: string };

/** Terminates a tool's workflow that has completed no task, so that it cannot begin after its call has ended. */
export function withdrawWorkflow(run: Run): Promise<Withdrawal> {
  return withHeartbeat(async () => {
    if ((await progressOf(run)) === "running") return "running";
    const reason = "No worker began it before its call ended.";
    await askTemporal((service, namespace) =>
      service.terminateWorkflowExecution({ namespace, workflowExecution: run, reason }),
    );
    // A worker may have taken it in between.
    return (await progressOf(run)) === "untouched" ? "untouched" : "interrupted";
  });
}

async function progressOf(execution: Run): Promise<Withdrawal> {
  const page = await askTemporal((service, namespace) =>
    service.getWorkflowExecutionHistory({ namespace, execution, maximumPageSize: 100 }),
  );
  const events = page?.history?.events;
  if (!events || page.nextPageToken?.length || events.some((event) => event.workflowTaskCompletedEventAttributes))
    return "running";
  return events.some((event) => event.workflowTaskStartedEventAttributes) ? "interrupted" : "untouched";
}
