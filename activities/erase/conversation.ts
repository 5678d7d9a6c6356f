import pMap from "p-map";
import { type ActorName, isOwner } from "../../core/base/actor.ts";
import { KeyError } from "../../core/base/errors.ts";
import { archivePrefixOf } from "../../core/wire/archive.ts";
import { AUDIT_WORKFLOW_TYPE } from "../../core/wire/audit.ts";
import { claimPrefixOf } from "../../core/wire/claim.ts";
import { WORKFLOW_TYPE } from "../../core/wire/conversation.ts";
import { cacheOwnerOf, isNamedBy } from "../../core/wire/erasure.ts";
import { unknownIdOf } from "../../core/wire/unknown.ts";
import { type Execution, termOf } from "../../temporal/visibility.ts";
import { expectedFailure } from "../failures.ts";
import { describeRun } from "../workflow.ts";
import { type Job, noteConversation, noteKept } from "./attempt.ts";
import { beganLater, firstRunIdOf, ownerOf, unlessUnreadable } from "./owners.ts";
import { AT_ONCE, deleteRuns, idOf, listRuns, runsOf, stop } from "./runs.ts";
import { forgetRunsOf } from "./schedules.ts";
import { removeHelpers } from "./side-workflows.ts";

/** A workflow id can be used again once its newest run is gone, so its runs may be those of several conversations. */
interface Found {
  /** Those to delete, with the newest last. */
  runs: Execution[];
  owners: ActorName[];
  /** Another actor's conversation, or a later one, has the same id. */
  isShared: boolean;
}

/**
 * Removes a conversation, or a child of one, with all that lies below it. Its newest run goes last: until then the id
 * refuses messages, and another attempt finds the rest again. What lies below a proven conversation is its actor's.
 */
export async function removeWorkflow(job: Job, workflowId: string, isProvenAbove = false): Promise<void> {
  if ((await findRuns(job, workflowId, isProvenAbove)).runs.some(isOpen)) await stop(job, workflowId);
  const { runs, owners, isShared } = await findRuns(job, workflowId, isProvenAbove);
  const isProven = runs.length > 0 && !isShared;
  const children = await childrenOf(job, workflowId);
  await pMap(children, (child) => removeWorkflow(job, child, isProven), { concurrency: AT_ONCE });
  await forgetRunsOf(job, runs, owners);
  const prefixes = [claimPrefixOf, unknownIdOf, archivePrefixOf].map((prefixOf) => prefixOf(workflowId));
  await removeHelpers(job, { prefixes, workflowId, isProven });
  await removeBlobs(job, workflowId, { isProven, isShared });
  for (const owner of owners) job.report.removed.cachedResults += await job.stores.cache.forget(cacheOwnerOf(owner));
  if (runs.some(({ type }) => type?.name === WORKFLOW_TYPE)) noteConversation(job, workflowId);
  await deleteRuns(job, runs);
}

export async function checkOwner(job: Job, workflowId: string, actor: ActorName): Promise<void> {
  const newest = await describeRun({ workflowId });
  const owner = newest && !(await beganLater(job, newest)) && (await unlessUnreadable(job, newest, ownerOf(newest)));
  if (!owner || isOwner(owner, actor)) return;
  const message = `${workflowId} belongs to another actor, so nothing was deleted.`;
  throw expectedFailure({ type: "wrong_actor", message, nonRetryable: true });
}

async function findRuns(job: Job, workflowId: string, isProvenAbove: boolean): Promise<Found> {
  const all = await runsOf(job, workflowId);
  const found: Found = { runs: [], owners: [], isShared: false };
  // The newest run speaks for its conversation, whose owner may have been given a tenant since the first.
  const newestOf = new Map(all.map((run) => [firstRunIdOf(run), run]));
  const wanted = new Set<string>();
  for (const [firstRunId, newest] of newestOf) {
    const { owner, isWanted } = await judge(job, newest, isProvenAbove ? undefined : job.task.actor);
    if (isWanted && !(await beganLater(job, newest))) wanted.add(firstRunId);
    if (owner && wanted.has(firstRunId)) found.owners.push(owner);
  }
  return { ...found, runs: all.filter((run) => wanted.has(firstRunIdOf(run))), isShared: wanted.size < newestOf.size };
}

/** With `actor`, only a run of theirs is wanted. */
async function judge(
  job: Job,
  run: Execution,
  actor: ActorName | undefined,
): Promise<{ owner?: ActorName | undefined; isWanted: boolean }> {
  const { workflowId } = job.task;
  if (!actor) {
    const owner = await ownerOf(run).catch((error) => (error instanceof KeyError ? undefined : Promise.reject(error)));
    return { owner, isWanted: true };
  }
  const read = await unlessUnreadable(
    job,
    run,
    ownerOf(run).then((owner) => ({ owner })),
  );
  if (!read?.owner) return { isWanted: read !== undefined && workflowId !== undefined };
  const { owner } = read;
  return { owner, isWanted: workflowId === undefined ? isNamedBy(owner, actor) : isOwner(owner, actor) };
}

/** A courier that is still open has audit records that are written nowhere else. */
async function childrenOf(job: Job, workflowId: string): Promise<string[]> {
  const children = new Set<string>();
  for await (const run of listRuns(job, termOf("ParentWorkflowId", workflowId))) {
    if (run.parentExecution?.workflowId !== workflowId) continue;
    if (run.type?.name !== AUDIT_WORKFLOW_TYPE) children.add(idOf(run));
    else if (!isOpen(run)) await deleteRuns(job, [run]);
  }
  return [...children];
}

function isOpen({ closeTime }: Execution): boolean {
  return !closeTime;
}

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
