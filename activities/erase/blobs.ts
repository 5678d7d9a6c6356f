import { type Job, noteKept } from "./job.ts";

/**
 * All the conversations that have had a workflow id share its folder. With `isProven`, the one that is being deleted is
 * known to be the only one, and with `isShared`, it is known not to be.
 */
export async function removeBlobs(
  job: Job,
  workflowId: string,
  { isProven, isShared }: { isProven: boolean; isShared: boolean },
): Promise<void> {
  const { actor } = job.task;
  const holding = await job.stores.blobs?.holding(workflowId);
  if (!holding || holding.writers.size + holding.blobs === 0) return;
  const keep = (why: string): void => noteKept(job, { what: "blobs", id: workflowId, why });
  if (isShared || (actor && !isProven && !holding.isOnlyFor(actor))) {
    if (!actor || holding.isFor(actor)) keep("Another conversation has had the same id, and shares their folder.");
  } else if (holding.writers.has("other")) {
    keep("Another Temporal cluster has a conversation with the same id, and shares their folder.");
    await holding.disown();
  } else {
    await holding.remove();
    job.report.removed.blobs += holding.blobs;
  }
}
