import { tsToDate } from "@temporalio/common";
import pMap from "p-map";
import { type ActorName, isOwner } from "../../core/base/actor.ts";
import { KeyError } from "../../core/base/errors.ts";
import { archivePrefixOf } from "../../core/wire/archive.ts";
import { AUDIT_WORKFLOW_TYPE } from "../../core/wire/audit.ts";
import { claimPrefixOf } from "../../core/wire/claim.ts";
import { WORKFLOW_TYPE } from "../../core/wire/conversation.ts";
import { cacheOwnerOf, isNamedBy } from "../../core/wire/erasure.ts";
import { TURN_END_WORKFLOW_TYPE } from "../../core/wire/turn-end.ts";
import { unknownIdOf } from "../../core/wire/unknown.ts";
import { type Execution, termOf } from "../../temporal/visibility.ts";
import { expectedFailure } from "../failures.ts";
import { describeRun, isGone } from "../workflow.ts";
import { type EraseAttempt, noteConversation, noteKept } from "./attempt.ts";
import { beganLater, firstRunIdOf, ownerOf, unlessUnreadable } from "./owners.ts";
import { AT_ONCE, deleteRuns, idOf, listRuns, runsOf, stop, until } from "./runs.ts";
import { forgetRunsOf } from "./schedules.ts";
import { removeSideWorkflows } from "./side-workflows.ts";

const FOREIGN_KEPT =
  "A workflowTool started it, so it is your own record, and has the call's arguments and actor. If it was open, it was cancelled.";

/** How long after its turn a delete waits for `onTurnEnd`. */
const TURN_END_MS = 10_000;
const UNDELIVERED = "onTurnEnd has not yet taken this turn's usage, text and calls. Once it has, delete again.";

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
export async function removeWorkflow(attempt: EraseAttempt, workflowId: string, isProvenAbove = false): Promise<void> {
  const open = (await findRuns(attempt, workflowId, isProvenAbove)).runs.find(isOpen);
  if (open?.type?.name === TURN_END_WORKFLOW_TYPE && !(await isDelivered(attempt, open)))
    return noteKept(attempt, { what: "turn_end", id: workflowId, why: UNDELIVERED });
  if (open) await stop(attempt, workflowId);
  const { runs, owners, isShared } = await findRuns(attempt, workflowId, isProvenAbove);
  const isProven = runs.length > 0 && !isShared;
  const children = await childrenOf(attempt, workflowId);
  await pMap(children, (child) => removeWorkflow(attempt, child, isProven), { concurrency: AT_ONCE });
  await forgetRunsOf(attempt, runs, owners);
  const claims = attempt.stores.names.prefixes.map((namePrefix) => claimPrefixOf(workflowId, namePrefix));
  const prefixes = [...claims, unknownIdOf(workflowId), archivePrefixOf(workflowId)];
  await removeSideWorkflows(attempt, { prefixes, workflowId, isProven });
  await removeBlobs(attempt, workflowId, { isProven, isShared });
  for (const owner of owners)
    attempt.report.removed.cachedResults += await attempt.stores.cache.forget(cacheOwnerOf(owner));
  if (runs.some(({ type }) => type?.name === WORKFLOW_TYPE)) noteConversation(attempt, workflowId);
  await deleteRuns(attempt, runs);
}

export async function checkOwner(attempt: EraseAttempt, workflowId: string, actor: ActorName): Promise<void> {
  const newest = await describeRun({ workflowId });
  const owner =
    newest && !(await beganLater(attempt, newest)) && (await unlessUnreadable(attempt, newest, ownerOf(newest)));
  if (!owner || isOwner(owner, actor)) return;
  const message = `${workflowId} belongs to another actor, so nothing was deleted.`;
  throw expectedFailure({ type: "wrong_actor", message, nonRetryable: true });
}

async function findRuns(attempt: EraseAttempt, workflowId: string, isProvenAbove: boolean): Promise<Found> {
  const all = await runsOf(attempt, workflowId);
  const found: Found = { runs: [], owners: [], isShared: false };
  // A conversation's owner is read from its newest run, because it may have been given a tenant since the first.
  const newestOf = new Map(all.map((run) => [firstRunIdOf(run), run]));
  const wanted = new Set<string>();
  for (const [firstRunId, newest] of newestOf) {
    const { owner, isWanted } = await matchRun(attempt, newest, isProvenAbove ? undefined : attempt.task.actor);
    if (isWanted && !(await beganLater(attempt, newest))) wanted.add(firstRunId);
    if (owner && wanted.has(firstRunId)) found.owners.push(owner);
  }
  return { ...found, runs: all.filter((run) => wanted.has(firstRunIdOf(run))), isShared: wanted.size < newestOf.size };
}

/** Reads a run's owner, and says whether to delete it. With `actor`, only a run of theirs is wanted. */
async function matchRun(
  attempt: EraseAttempt,
  run: Execution,
  actor: ActorName | undefined,
): Promise<{ owner?: ActorName | undefined; isWanted: boolean }> {
  const { workflowId } = attempt.task;
  if (!actor) {
    const owner = await ownerOf(run).catch((error) => (error instanceof KeyError ? undefined : Promise.reject(error)));
    return { owner, isWanted: true };
  }
  const reading = ownerOf(run).then((owner) => ({ owner }));
  const read = await unlessUnreadable(attempt, run, reading);
  if (!read?.owner) return { isWanted: read !== undefined && workflowId !== undefined };
  const { owner } = read;
  return { owner, isWanted: workflowId === undefined ? isNamedBy(owner, actor) : isOwner(owner, actor) };
}

/** Leaves out an audit writer that is still open, since its records are written nowhere else yet, and a tool's workflow. */
async function childrenOf(attempt: EraseAttempt, workflowId: string): Promise<string[]> {
  const children = new Set<string>();
  for await (const run of listRuns(attempt, termOf("ParentWorkflowId", workflowId))) {
    if (run.parentExecution?.workflowId !== workflowId) continue;
    if (!run.type?.name?.startsWith("outlast"))
      noteKept(attempt, { what: "workflow", id: idOf(run), why: FOREIGN_KEPT });
    else if (run.type.name !== AUDIT_WORKFLOW_TYPE) children.add(idOf(run));
    else if (!isOpen(run)) await deleteRuns(attempt, [run]);
  }
  return [...children];
}

/** An ending is never stopped, or deleting a conversation would be a way not to pay for it. */
function isDelivered(attempt: EraseAttempt, run: Execution): Promise<boolean> {
  const leftMs = tsToDate(run.startTime ?? {}).getTime() + TURN_END_MS - Date.now();
  return until(attempt, () => isGone(idOf(run)), leftMs);
}

function isOpen({ closeTime }: Execution): boolean {
  return !closeTime;
}

/**
 * All the conversations that have had a workflow id share its folder. With `isProven`, the one that is being deleted is
 * known to be the only one, and with `isShared`, it is known not to be.
 */
async function removeBlobs(
  attempt: EraseAttempt,
  workflowId: string,
  { isProven, isShared }: { isProven: boolean; isShared: boolean },
): Promise<void> {
  const { actor } = attempt.task;
  const inventory = await attempt.stores.blobs?.inventory(workflowId);
  if (!inventory || inventory.writers.size + inventory.blobs === 0) return;
  const keep = (why: string): void => noteKept(attempt, { what: "blobs", id: workflowId, why });
  if (isShared || (actor && !isProven && !inventory.isOnlyFor(actor))) {
    if (!actor || inventory.isFor(actor)) keep("Another conversation has had the same id, and shares their folder.");
  } else if (inventory.writers.has("other")) {
    keep("Another Temporal cluster has a conversation with the same id, and shares their folder.");
    await inventory.disown();
  } else {
    await inventory.remove();
    attempt.report.removed.blobs += inventory.blobs;
  }
}
