import { Context } from "@temporalio/activity";
import pMap from "p-map";
import type { ActorName } from "../../core/base/actor.ts";
import type { Json } from "../../core/base/json.ts";
import { causeOf } from "../../core/base/text.ts";
import type { Envelope } from "../../core/wire/activities.ts";
import { CALL_WORKFLOW_TYPE } from "../../core/wire/children.ts";
import { KEY_CLAIM_PREFIX } from "../../core/wire/claim.ts";
import { WORKFLOW_TYPE } from "../../core/wire/conversation.ts";
import { actorTag, cacheOwnerOf, type Erasure, type ErasureTask, isNamedBy } from "../../core/wire/erasure.ts";
import { TURN_END_WORKFLOW_TYPE } from "../../core/wire/turn-end.ts";
import { GRPC } from "../../temporal/grpc.ts";
import { type Execution, quoted } from "../../temporal/visibility.ts";
import { expectedFailure } from "../failures.ts";
import { withHeartbeat } from "../heartbeat.ts";
import type { Services } from "../services.ts";
import { type EraseAttempt, emptyReport, noteKept } from "./attempt.ts";
import { checkOwner, removeWorkflow } from "./conversation.ts";
import { eraseGrants } from "./grants.ts";
import { ownerOf, tagsIn, unlessUnreadable } from "./owners.ts";
import { AT_ONCE, idOf, listRuns, untilDeleted, untilListIsFresh } from "./runs.ts";
import { eraseSchedules } from "./schedules.ts";
import { removeSideWorkflows } from "./side-workflows.ts";

const AUDIT_KEPT =
  "Audit records are a signed chain, so none can be taken out. They name the actor, the conversation and each call. `outlast audit prune` removes old ones.";

/** Deletes a conversation, or all that an actor has, and resolves once Temporal has let go of every run. */
export function erase({ stores }: Services, task: ErasureTask): Promise<Erasure> {
  const { taskQueue, heartbeatDetails } = Context.current().info;
  const report = ((heartbeatDetails as Envelope | undefined)?.checkpoint ?? emptyReport()) as Erasure;
  const work = async ({ signal }: { signal: AbortSignal }): Promise<Erasure> => {
    const attempt: EraseAttempt = { task, taskQueue, stores, signal, report, deleted: new Map(), schedules: new Set() };
    await untilListIsFresh(attempt);
    // Temporal's list lags, so it is read again after each wait, until it has nothing new.
    for (let known = -1; known < attempt.deleted.size; ) {
      known = attempt.deleted.size;
      // An outcome may have become known, or an ending been delivered, since the last pass.
      report.kept = report.kept.filter(({ what }) => what !== "unknown_outcome" && what !== "turn_end");
      await (task.workflowId === undefined
        ? eraseActor(attempt, task.actor)
        : deleteConversation(attempt, task.workflowId));
      await untilDeleted(attempt, [...attempt.deleted.values()].slice(known));
    }
    if (stores.audit) noteKept(attempt, { what: "audit", why: AUDIT_KEPT });
    return report;
  };
  return withHeartbeat(work, { seed: { checkpoint: report as unknown as Json } }).catch(explainRefusal);
}

async function deleteConversation(attempt: EraseAttempt, workflowId: string): Promise<void> {
  if (attempt.task.actor) await checkOwner(attempt, workflowId, attempt.task.actor);
  await removeWorkflow(attempt, workflowId);
  await removeSideWorkflows(attempt, { prefixes: [KEY_CLAIM_PREFIX], workflowId });
}

async function eraseActor(attempt: EraseAttempt, actor: ActorName): Promise<void> {
  const workflowIds = await workflowsOf(attempt, actor);
  await eraseSchedules(attempt, actor);
  for await (const workflowId of attempt.stores.blobs?.conversations(actor) ?? []) workflowIds.add(workflowId);
  await pMap(workflowIds, (workflowId) => removeWorkflow(attempt, workflowId), { concurrency: AT_ONCE });
  // Claims, unknown outcomes and archives can outlive their conversations.
  await removeSideWorkflows(attempt, { prefixes: ["outlast:claim/", "outlast:unknown/", "outlast:archive/"] });
  await eraseGrants(attempt, actor);
  attempt.report.removed.cachedResults += await attempt.stores.cache.forget(cacheOwnerOf(actor));
}

/** The ids of the conversations, background calls and endings that have any run of that actor's. */
async function workflowsOf(attempt: EraseAttempt, actor: ActorName): Promise<Set<string>> {
  const types = [WORKFLOW_TYPE, CALL_WORKFLOW_TYPE, TURN_END_WORKFLOW_TYPE].map(quoted);
  const [workflowIds, issuers] = [new Set<string>(), new Set<string>()];
  const look = async (run: Execution): Promise<void> => {
    const tags = await tagsIn(run);
    const owner = tags?.includes(actorTag(actor, attempt.taskQueue)) === false ? undefined : await ownerOf(run);
    if (!owner || !isNamedBy(owner, actor)) return;
    workflowIds.add(idOf(run));
    if (owner.issuer !== undefined) issuers.add(owner.issuer);
  };
  const runs = listRuns(attempt, [`WorkflowType IN (${types})`, `TaskQueue = ${quoted(attempt.taskQueue)}`]);
  await pMap(runs, (run) => unlessUnreadable(attempt, run, look(run)), { concurrency: AT_ONCE });
  if (issuers.size < 2) return workflowIds;
  const message = `Users of several issuers have that id, so nothing was erased. Give actor.issuer: ${[...issuers].join(", ")}.`;
  throw expectedFailure({ type: "invalid_input", message, nonRetryable: true });
}

/** Makes a permission error final. A retry would not help, and the caller would wait for ever. */
function explainRefusal(error: unknown): never {
  if (!isForbidden(error) && !isForbidden((error as Error).cause)) throw error;
  const message = `The workers may not delete. Give them that right, and delete again. The cause: ${causeOf(error)}`;
  throw expectedFailure({ message, nonRetryable: true });
}

/** Whether Temporal, the file system or S3 denied permission. */
function isForbidden(error: unknown): boolean {
  const { code, $metadata } = (error ?? {}) as { code?: unknown; $metadata?: { httpStatusCode?: number } };
  return code === GRPC.permissionDenied || code === "EACCES" || code === "EROFS" || $metadata?.httpStatusCode === 403;
}
