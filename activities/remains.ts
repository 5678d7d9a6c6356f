import proto from "@temporalio/proto";
import { addUsage, NO_USAGE } from "../core/journal/usage.ts";
import type { Remains } from "../core/wire/children.ts";
import { withHeartbeat } from "./heartbeat.ts";
import { describeRun, queryWorkflow } from "./workflow.ts";

const TERMINATED = proto.temporal.api.enums.v1.WorkflowExecutionStatus.WORKFLOW_EXECUTION_STATUS_TERMINATED;

/** Asks a terminated sub-agent for what it would have reported. A workflow that has closed still answers queries. */
export function remainsOf({ workflowId }: { workflowId: string }): Promise<Remains | undefined> {
  return withHeartbeat(async () =>
    (await describeRun({ workflowId }))?.status === TERMINATED ? gather(workflowId) : undefined,
  );
}

async function gather(workflowId: string): Promise<Remains> {
  let { usage, undoable, uncounted } = await queryWorkflow({ workflowId }, "remains", {});
  for (const child of uncounted) {
    const below = (await describeRun({ workflowId: child })) ? await gather(child) : { usage: NO_USAGE };
    usage = addUsage(usage, below.usage);
    if (below.undoable) undoable = [...(undoable ?? []), ...below.undoable];
  }
  return { usage, undoable };
}
