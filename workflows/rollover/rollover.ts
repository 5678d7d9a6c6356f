import { CancellationScope, condition, makeContinueAsNewFunc, patched, workflowInfo } from "@temporalio/workflow";
import { type Json, jsonBytes } from "../../core/base/json.ts";
import { SIZES } from "../../core/base/sizes.ts";
import { planCut } from "../../core/journal/compaction.ts";
import { type Handover, INNER_VERSION, type Start } from "../../core/wire/conversation.ts";
import { rememberCalls } from "../run-answer.ts";
import { cutScriptCalls } from "../script/cut.ts";
import {
  type Carried,
  type CarriedJournal,
  type Conversation,
  type ConversationView,
  firstRunIdOf,
  type StateView,
} from "../state.ts";
import { slideWindow } from "../step/compaction.ts";
import { archiveInStorage, archiveInTemporal, skipStorage, unarchived } from "./archives.ts";
import { fitsInRollover, isDrained, rolloverDue } from "./gate.ts";

const LISTED_SEGMENTS = 100;

/** Makes it a type error to carry what JSON would lose, such as a Map, a Date, a promise or a function. */
type JsonOnly<T> = T extends Json | undefined
  ? T
  : T extends CallableFunction
    ? never
    : { [Key in keyof T]: JsonOnly<T[Key]> };

export async function rollOverIfDue(conversation: Conversation): Promise<void> {
  if (rolloverDue(conversation)) await rollOver(conversation);
}

/** Goes on in a new run. It returns only if the workflow was cancelled meanwhile, which a new run would forget. */
export async function rollOver(conversation: Conversation): Promise<void> {
  const { state, journal, gate } = conversation;
  gate.setClosed(true);
  rememberCalls(conversation);
  cutScriptCalls(conversation);
  if (!fitsInRollover(conversation)) dropOldContext(conversation);
  let to = journal.head.seq;
  const { overtaking } = state;
  if (journal.spec?.storage && to >= journal.from) await archiveInStorage(conversation, to);
  else if (to >= journal.from) skipStorage(state);
  if (unarchived(conversation).length > 0 && patched("archive-in-temporal")) await archiveInTemporal(conversation);
  // A withdrawal may come between the end of the wait and the next line, and its audit record must not be lost.
  do await CancellationScope.nonCancellable(() => condition(() => isDrained(conversation)));
  while (!isDrained(conversation) && patched("rollover-waits-again"));
  if (state.closing === "cancelled") return gate.setClosed(false);
  // A backlog of messages and their cancels, or a settlement, may have come in during that wait.
  if ((journal.head.seq > to || state.overtaking !== overtaking) && !fitsInRollover(conversation)) {
    dropOldContext(conversation);
    to = journal.head.seq;
    if (patched("archive-in-temporal")) return rollOver(conversation);
  }

  const { memo, typedSearchAttributes } = workflowInfo();
  const start: Start = { version: INNER_VERSION, agent: state.agent };
  const carried: JsonOnly<Carried> = { state, journal: { context: journal.context, ...placeAfter(conversation, to) } };
  carried.earlyReports = earlyReportsBeside(conversation, carried);
  // Named here, although Temporal would copy them, so that the worker can remove attributes that the namespace has lost.
  await makeContinueAsNewFunc({ memo, typedSearchAttributes })(start, carried);
}

/** As many as fit. Once only a new message can start a turn, no call will ask for one. */
function earlyReportsBeside({ state, journal, earlyReports }: Conversation, carried: object): Carried["earlyReports"] {
  const hasMore = state.turn || [state.inbox, state.children, state.wakeups?.pending].some((each) => each?.length);
  if (earlyReports.size === 0 || !hasMore) return undefined;
  let room = journal.spec?.storage ? SIZES.rollover : SIZES.rollover - jsonBytes(carried);
  return [...earlyReports.values()].filter((report) => {
    const bytes = jsonBytes(report);
    if (bytes > room) return false;
    room -= bytes;
    return true;
  });
}

/** For the run that retries this one's turn once it has closed. That run has no memo or attributes yet. */
export function handover(conversation: ConversationView): Handover {
  const { state, journal } = conversation;
  return {
    state: {
      ...state,
      firstRunId: firstRunIdOf(conversation),
      published: undefined,
      publishedOwner: undefined,
      storedFrom: undefined,
    } satisfies StateView,
    journal: placeAfter(conversation, journal.head.seq),
  };
}

/** Where a new run's journal begins, if this run's segment ends at entry `to`. */
function placeAfter({ journal }: ConversationView, to: number): Omit<CarriedJournal, "context"> {
  const own = to >= journal.from ? [{ runId: workflowInfo().runId, from: journal.from }] : [];
  return { head: journal.head, from: to + 1, earlier: [...journal.earlier, ...own].slice(-LISTED_SEGMENTS) };
}

/** Only turns that never reached a model, and so never compacted, can pile up this much. */
function dropOldContext(conversation: Conversation): void {
  const { state, journal } = conversation;
  const cut = planCut(journal.context, { bytes: SIZES.context, tokens: Infinity }, state.turn?.id);
  if (cut) slideWindow(journal, state.turn?.id ?? state.lastMessageId ?? "", cut);
}
