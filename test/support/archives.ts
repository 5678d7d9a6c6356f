import type { Client } from "@temporalio/client";
import { expect } from "vitest";
import { archivePrefixOf } from "../../core/wire/archive.ts";

/** The workflows that keep old parts of a conversation's journal. */
export async function archivesOf(temporal: Client, { workflowId }: { workflowId: string }) {
  const found: { workflowId: string }[] = [];
  const query = `WorkflowId STARTS_WITH '${archivePrefixOf(workflowId)}'`;
  for await (const each of temporal.workflow.list({ query })) found.push({ workflowId: each.workflowId });
  return found;
}

export async function deleteArchives(temporal: Client, conversation: { workflowId: string }) {
  await expect.poll(() => archivesOf(temporal, conversation)).not.toEqual([]);
  for (const workflowExecution of await archivesOf(temporal, conversation)) {
    await temporal.workflowService.deleteWorkflowExecution({ namespace: "default", workflowExecution });
    const describe = () => temporal.workflow.getHandle(workflowExecution.workflowId).describe();
    await expect.poll(() => describe().catch(() => "gone")).toBe("gone");
  }
}
