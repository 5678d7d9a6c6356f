import { WorkflowExecutionAlreadyStartedError } from "@temporalio/common";
import {
  condition,
  defineSignal,
  getExternalWorkflowHandle,
  makeContinueAsNewFunc,
  setHandler,
  startChild,
  upsertMemo,
  workflowInfo,
} from "@temporalio/workflow";
import {
  applyNote,
  type ClaimStart,
  type Holder,
  isUnknown,
  keptUntil,
  NOTE_SIGNAL,
  type Note,
  tagsOfHolder,
} from "../../core/wire/claim.ts";
import { FORMAT_VERSION } from "../../core/wire/conversation.ts";
import { TAGS_MEMO_KEY } from "../../core/wire/erasure.ts";
import {
  ENDED_SIGNAL,
  requestIdOf,
  UNKNOWN_WORKFLOW_TYPE,
  type UnknownStart,
  unknownIdOf,
} from "../../core/wire/unknown.ts";
import { requireFormat } from "../errors.ts";
import { summaryOf } from "../operator/summaries.ts";

/** Each call that wants the effect reads the whole history, so it is kept short. */
const ROLLOVER = { events: 200, bytes: 1024 * 1024 };
/** If a conversation makes the same call for each message, a reset repeats none of the last this many. */
const KEPT_HOLDERS = 500;

/**
 * The claim on one effect. Calls write to it by signal and read its history, so they never wait for this code. It only
 * puts unknown outcomes before operators, passes late ones on, and ends when nothing is held any more.
 */
export async function outlastClaim({ version, holders }: ClaimStart): Promise<void> {
  requireFormat(version);
  let holdsErased = false;
  setHandler(defineSignal<[Note]>(NOTE_SIGNAL), (note) => {
    holders = applyNote(holders, note);
    holdsErased ||= note.type === "erase";
    if ("holder" in note) addTags(tagsOfHolder(note.holder));
  });
  for (;;) {
    const due = holders.find((holder) => holder.hasNews || (!holder.listed && isUnknown(holder, Date.now())));
    if (due) {
      holders = holders.map((each) => (each === due ? { ...due, listed: true, hasNews: undefined } : each));
      await startOrSignalUnknown(due as UnknownStart["holder"]);
      continue;
    }
    const kept = holders.filter((holder) => Date.now() < keptUntil(holder));
    if (kept.length === 0) return;
    const { historyLength, historySize } = workflowInfo();
    const hasGrown = historyLength > ROLLOVER.events || (historySize > ROLLOVER.bytes && historyLength > 20);
    // Only a run that has closed can be deleted, with what it holds of an erased conversation.
    if (hasGrown || holdsErased) await continueClaim({ version, holders: compacted(kept) });

    const seen = holders;
    const deadlines = kept.flatMap(({ status, listed, dueAt }) => (status === "running" && !listed ? dueAt : []));
    const wakeAt = Math.min(...deadlines, Math.max(...kept.map(keptUntil)));
    if (wakeAt === Infinity) await condition(() => holders !== seen);
    else await condition(() => holders !== seen, Math.max(1, wakeAt - Date.now()), { summary: "holds the claim" });
  }
}

function addTags(tags: string[]): void {
  const known = workflowInfo().memo?.[TAGS_MEMO_KEY] as string[] | undefined;
  if (known && tags.some((tag) => !known.includes(tag)))
    upsertMemo({ [TAGS_MEMO_KEY]: [...new Set([...known, ...tags])] });
}

function continueClaim(start: ClaimStart): Promise<never> {
  const tags = new Set(start.holders.flatMap(tagsOfHolder));
  return makeContinueAsNewFunc<typeof outlastClaim>({ memo: { [TAGS_MEMO_KEY]: [...tags] } })(start);
}

/** Starts the holder's own workflow, or tells the one that is open how the holder has ended. */
async function startOrSignalUnknown(holder: UnknownStart["holder"]): Promise<void> {
  const workflowId = unknownIdOf(holder.workflowId, requestIdOf(holder.id));
  const start: UnknownStart = { version: FORMAT_VERSION, claim: workflowInfo().workflowId, holder };
  try {
    await startChild(UNKNOWN_WORKFLOW_TYPE, {
      workflowId,
      args: [start],
      memo: { [TAGS_MEMO_KEY]: tagsOfHolder(holder) },
      taskQueue: holder.call.task.claim.taskQueue,
      parentClosePolicy: "ABANDON",
      cancellationType: "ABANDON",
      staticSummary: summaryOf(holder.call.tool.name, holder.workflowId),
    });
  } catch (error) {
    if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
    const handle = getExternalWorkflowHandle(workflowId);
    // It may close before the signal reaches it.
    if (holder.hasNews) await handle.signal(ENDED_SIGNAL, holder).catch(() => startOrSignalUnknown(holder));
  }
}

/** Drops what nobody will read: old holders, all results but the newest, and calls that need not be listed. */
function compacted(holders: Holder[]): Holder[] {
  const newest = holders.findLast(({ status }) => status === "done");
  return holders
    .filter(({ endedAt }, index) => endedAt === undefined || index >= holders.length - KEPT_HOLDERS)
    .map((holder) => ({
      ...holder,
      outcome: holder === newest || holder.status !== "done" ? holder.outcome : undefined,
      call: holder.status === "running" && !holder.listed ? holder.call : undefined,
    }));
}
