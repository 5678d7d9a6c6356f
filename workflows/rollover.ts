import { CancellationScope, condition, makeContinueAsNewFunc, patched, workflowInfo } from "@temporalio/workflow";
import { DEFAULTS } from "../core/base/defaults.ts";
import { jsonBytes } from "../core/base/json.ts";
import { SIZES } from "../core/base/sizes.ts";
import { planCut } from "../core/journal/compaction.ts";
import { totalSize } from "../core/journal/context.ts";
import { FORMAT_VERSION, type Handover, type Start } from "../core/wire/conversation.ts";
import { archiveInStorage, archiveInTemporal, unarchived } from "./archives.ts";
import { owesAudit } from "./audit/audit.ts";
import { type Carried, type CarriedJournal, type Conversation, firstRunIdOf, type State } from "./state.ts";
import { slideWindow } from "./step/compaction.ts";

/** One more step and the carried state come on top of this, and a run stays under 10 MB. */
const ROLLOVER_BYTES = 7 * 1024 * 1024;
/** An idle conversation rolls over early, so that waking it replays little. */
const IDLE_SHARE = 0.25;
const LISTED_SEGMENTS = 100;

export function rolloverDue(conversation: Conversation): boolean {
  const { state, journal, calling, notifying } = conversation;
  if (calling > 0 || notifying > 0 || state.closing === "cancelled") return false;
  const { historyLength, historySize } = workflowInfo();
  const events = journal.spec?.rolloverEvents ?? DEFAULTS.rolloverEvents;
  const isLong = historyLength >= events || historySize >= ROLLOVER_BYTES || Date.now() >= idleRolloverAt(conversation);
  // An open step cannot be compacted, so one that is too large to carry has to finish in this run.
  return isLong && (state.turn?.openReply === undefined || fits(conversation));
}

/** A rollover writes the context into history twice more, which is not worth it for a conversation that is in use. */
export function idleRolloverAt({ state, journal: { spec } }: Conversation): number {
  if (state.turn || !spec || workflowInfo().historyLength < spec.rolloverEvents * IDLE_SHARE) return Infinity;
  return state.idleSince + spec.idleRolloverMs;
}

export async function rollOverIfDue(conversation: Conversation): Promise<void> {
  if (rolloverDue(conversation)) await rollOver(conversation);
}

/** Goes on in a new run. It returns only if the workflow was cancelled meanwhile, which a new run would forget. */
export async function rollOver(conversation: Conversation): Promise<void> {
  const { state, journal } = conversation;
  conversation.frozen = true;
  if (!fits(conversation)) dropOldContext(conversation);
  let to = journal.head.seq;
  if (journal.spec?.storage && to >= journal.from) await archiveInStorage(conversation, to);
  else if (to >= journal.from) state.storedFrom = undefined;
  if (unarchived(conversation).length > 0 && patched("archive-in-temporal")) await archiveInTemporal(conversation);
  const isSettled = (): boolean => conversation.notifying === 0 && !owesAudit(conversation);
  // A withdrawal may come between the end of the wait and the next line, and its audit record must not be lost.
  do await CancellationScope.nonCancellable(() => condition(isSettled));
  while (!isSettled() && patched("rollover-waits-again"));
  conversation.frozen = state.closing !== "cancelled";
  if (!conversation.frozen) return;
  // A backlog of messages and their cancels may have come in during that wait.
  if (journal.head.seq > to && !fits(conversation)) {
    dropOldContext(conversation);
    to = journal.head.seq;
    if (patched("archive-in-temporal")) return rollOver(conversation);
  }

  const { memo, typedSearchAttributes } = workflowInfo();
  const start: Start = { version: FORMAT_VERSION, agent: state.agent };
  const carried: Carried = { state, journal: { context: journal.context, ...placeAfter(conversation, to) } };
  // Temporal would hand the attributes on by itself, but out of sight of the worker's guard.
  await makeContinueAsNewFunc({ memo, typedSearchAttributes })(start, carried);
}

/** For the run that retries this one's turn once it has closed. That run has no memo or attributes yet. */
export function handover(conversation: Conversation): Handover {
  const { state, journal } = conversation;
  return {
    state: {
      ...state,
      firstRunId: firstRunIdOf(conversation),
      published: undefined,
      publishedOwner: undefined,
      storedFrom: undefined,
    } satisfies State,
    journal: placeAfter(conversation, journal.head.seq),
  };
}

/** Where a new run's journal begins, if this run's segment ends at entry `to`. */
function placeAfter({ journal }: Conversation, to: number): Omit<CarriedJournal, "context"> {
  const own = to >= journal.from ? [{ runId: workflowInfo().runId, from: journal.from }] : [];
  return { head: journal.head, from: to + 1, earlier: [...journal.earlier, ...own].slice(-LISTED_SEGMENTS) };
}

/** What 0.1.0 did not keep is small, and is left out so that its histories replay with the same verdict. */
function fits({ state, journal }: Conversation): boolean {
  if (journal.spec?.storage === true) return true;
  const recent = state.recent.map((span) => ({ ...span, content: undefined }));
  const turn = state.turn && { ...state.turn, answerNowSeq: undefined };
  return totalSize(journal.context).bytes + jsonBytes({ ...state, recent, turn, failed: undefined }) <= SIZES.rollover;
}

/** Only turns that never reached a model, and so never compacted, can pile up this much. */
function dropOldContext(conversation: Conversation): void {
  const { state, journal } = conversation;
  const cut = planCut(journal.context, { bytes: SIZES.context, tokens: Infinity }, state.turn?.id);
  if (cut) slideWindow(conversation, state.turn?.id ?? state.lastMessageId ?? "", cut);
}
