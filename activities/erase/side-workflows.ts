// The workflows that hold data for a conversation without being its children: claims, unknown outcomes and archives.
import { Context } from "@temporalio/activity";
import { tsToDate } from "@temporalio/common";
import pMap, { pMapSkip } from "p-map";
import { KeyError } from "../../core/base/errors.ts";
import { ARCHIVE_WORKFLOW_TYPE, type ArchiveStart } from "../../core/wire/archive.ts";
import {
  CLAIM_WORKFLOW_TYPE,
  type ClaimStart,
  type Holder,
  hasEnded,
  isHolding,
  KEY_CLAIM_PREFIX,
  NOTE_SIGNAL,
  type Note,
  tagsOfHolder,
} from "../../core/wire/claim.ts";
import { actorTag, conversationTag } from "../../core/wire/erasure.ts";
import { requestIdOf, UNKNOWN_WORKFLOW_TYPE, type UnknownStart, unknownIdOf } from "../../core/wire/unknown.ts";
import { Claims, holdersIn } from "../../temporal/claims.ts";
import { readInputs } from "../../temporal/run-inputs.ts";
import { type Execution, quoted } from "../../temporal/visibility.ts";
import { describeRun, isGone } from "../workflow.ts";
import { type EraseAttempt, noteKept } from "./attempt.ts";
import { beganLater, tagsIn, unlessUnreadable } from "./owners.ts";
import { deleteRuns, idOf, listRuns, STOP_MS, until } from "./runs.ts";

const KEY_KEPT =
  "A key stays taken until its keyFor has passed, so that its effect is not repeated. Only its hash and times are kept.";
const KEY_UNSERVED =
  "No worker on this key's task queue has removed the call from its claim. Start one, and delete again.";
const UNSETTLED = "may have taken effect, so operators keep its arguments until they settle it. Then delete again.";

interface Search {
  /** What their workflow ids start with. */
  prefixes: string[];
  /** Only that conversation's. */
  workflowId?: string | undefined;
  /** That conversation is known to be the one to delete, whichever actor its calls named. */
  isProven?: boolean;
}

export async function removeSideWorkflows(
  attempt: EraseAttempt,
  { prefixes, workflowId, isProven }: Search,
): Promise<void> {
  const { actor } = attempt.task;
  const wanted = [
    ...(workflowId === undefined ? [] : [conversationTag(workflowId)]),
    ...(actor && !isProven
      ? [actorTag({ ...actor, issuer: workflowId ? undefined : actor.issuer }, attempt.taskQueue)]
      : []),
  ];
  const isWanted = (tags: string[] | undefined): boolean => wanted.every((tag) => tags?.includes(tag));
  const found = new Map<string, Execution[]>();
  for await (const run of listRuns(attempt, [`(${prefixes.map(startsWith).join(" OR ")})`])) {
    const isOwn = isProven && !idOf(run).startsWith(KEY_CLAIM_PREFIX);
    if (isOwn || isWanted(await unlessUnreadable(attempt, run, tagsIn(run))))
      found.set(idOf(run), [run, ...(found.get(idOf(run)) ?? [])]);
  }
  const ofType = (name: string): [string, Execution[]][] => [...found].filter(([, [run]]) => run?.type?.name === name);
  for (const [, runs] of ofType(CLAIM_WORKFLOW_TYPE))
    await removeClaim(attempt, runs, (holder) => isWanted(tagsOfHolder(holder)));
  for (const [id, runs] of ofType(UNKNOWN_WORKFLOW_TYPE))
    if (!(await isUnsettled(id).catch(ignoreKeyError))) await deleteRuns(attempt, runs);
  for (const [id, runs] of ofType(ARCHIVE_WORKFLOW_TYPE)) {
    const since = tsToDate(runs[0]?.startTime ?? {}).getTime();
    const archive = since > attempt.task.askedAt ? await startOf<ArchiveStart>(id) : undefined;
    if (!archive || !(await servesLater(attempt, { ...archive, since }))) await deleteRuns(attempt, runs);
  }
}

/** A conversation must be deletable even if its key is lost. */
function ignoreKeyError(error: unknown): undefined {
  if (!(error instanceof KeyError)) throw error;
}

/** A workflow's input, or undefined if the workflow has closed. */
async function startOf<Start>(workflowId: string): Promise<Start | undefined> {
  const run = await readInputs<Start>(Context.current().client, { workflowId }, NOTE_SIGNAL);
  return run?.isOpen ? run.start : undefined;
}

/** Asks the claim, and not the unknown outcome's workflow, which stays open for ever if its claim was deleted. */
async function isUnsettled(unknownId: string): Promise<boolean> {
  const start = await startOf<UnknownStart>(unknownId);
  const holders = start ? await new Claims(Context.current().client).read([start.claim]) : [];
  return holders.some((holder) => holder.id === start?.holder.id && !hasEnded(holder));
}

/** Whether a holder or an archive belongs to a conversation that began after the erasure was asked for. */
async function servesLater(
  attempt: EraseAttempt,
  { workflowId, since }: Pick<Holder, "workflowId" | "since">,
): Promise<boolean> {
  const newest = since > attempt.task.askedAt ? await describeRun({ workflowId }) : undefined;
  return newest !== undefined && beganLater(attempt, newest);
}

function startsWith(prefix: string): string {
  return `WorkflowId STARTS_WITH ${quoted(prefix)}`;
}

async function removeClaim(
  attempt: EraseAttempt,
  runs: Execution[],
  isWanted: (holder: Holder) => boolean,
): Promise<void> {
  const [workflowId, { client }] = [idOf(runs[0] as Execution), Context.current()];
  const newest = await describeRun({ workflowId });
  const inputs = await readInputs<ClaimStart, Note>(client, { workflowId }, NOTE_SIGNAL).catch(ignoreKeyError);
  const named = inputs?.isOpen ? holdersIn(inputs).filter(isWanted) : [];
  const holders = await pMap(named, async (holder) => ((await servesLater(attempt, holder)) ? pMapSkip : holder));
  if (named.length > 0 && holders.length === 0) return;
  // The claim passes a late outcome on, to close the operators' request and to reach the audit.
  for (const holder of holders.filter(({ wasUnknown }) => wasUnknown))
    await until(attempt, () => isGone(unknownIdOf(holder.workflowId, requestIdOf(holder.id))), STOP_MS);
  const unsettled = holders.filter((holder) => !hasEnded(holder));
  for (const { workflowId: id, callId } of unsettled)
    noteKept(attempt, { what: "unknown_outcome", id, why: `${callId} ${UNSETTLED}` });
  if (unsettled.length > 0) return;
  if (!workflowId.startsWith(KEY_CLAIM_PREFIX)) return deleteRuns(attempt, runs);

  if (holders.some((holder) => isHolding(holder, Date.now()))) noteKept(attempt, { what: "key", why: KEY_KEPT });
  // A run may also hold a call that lost a race for the key, or that changed nothing.
  if (inputs?.isOpen && runs.some(({ execution }) => execution?.runId === newest?.execution?.runId)) {
    await new Claims(client).send(
      workflowId,
      { type: "erase", holders: holders.map(({ id }) => id) },
      inputs.taskQueue,
    );
  }
  const closed: Execution[] = [];
  for (const run of runs) {
    const isClosed = async (): Promise<boolean> =>
      Boolean(((await describeRun(run.execution ?? {})) ?? { closeTime: true }).closeTime);
    if (await until(attempt, isClosed, STOP_MS)) closed.push(run);
    else noteKept(attempt, { what: "key", id: workflowId, why: KEY_UNSERVED });
  }
  await deleteRuns(attempt, closed);
}
