// Decides whether a rollover (continue-as-new) may happen. It would abort any open activity and lose any unsent signal.
import { condition, patched, workflowInfo } from "@temporalio/workflow";
import { DEFAULTS } from "../../core/base/defaults.ts";
import { jsonBytes } from "../../core/base/json.ts";
import { SIZES } from "../../core/base/sizes.ts";
import { totalSize } from "../../core/journal/context.ts";
import { owesAudit } from "../audit/audit.ts";
import { cuttableBytes } from "../script/cut.ts";
import type { ConversationView } from "../state.ts";
import { openCalls, openRequests } from "../step/open-step.ts";
import { owesUndo } from "../undo/ledger.ts";

/** One more step and the carried state come on top of this, and a run stays under 10 MB. */
const ROLLOVER_BYTES = 7 * 1024 * 1024;
/** An idle conversation rolls over early, so that waking it replays little. */
const IDLE_SHARE = 0.25;
/** It does so only if that adds little to history: a share of the run's size, or a few bytes in any case. */
const IDLE_COST = { share: 0.25, bytes: 32 * 1024 };

/** Counts the work that a rollover would cut off. All such work registers here. */
export class RolloverGate {
  #calls = 0;
  #sends = 0;
  #isClosed = false;

  get hasCalls(): boolean {
    return this.#calls > 0;
  }

  get hasSends(): boolean {
    return this.#sends > 0;
  }

  /** A rollover has begun, so no call may start. */
  get isClosed(): boolean {
    return this.#isClosed;
  }

  setClosed(isClosed: boolean): void {
    this.#isClosed = isClosed;
  }

  /** Runs a call's `work` once fewer than `limit` others are running. */
  async inSlot<T>(limit: number, work: () => Promise<T>): Promise<T> {
    const isFree = (): boolean => !this.#isClosed && this.#calls < limit;
    while (!isFree()) await condition(isFree);
    this.#calls += 1;
    try {
      return await work();
    } finally {
      this.#calls -= 1;
    }
  }

  /** For a signal or an `onRequest` hook. The run neither rolls over nor ends until the function returned is called. */
  holdForSend(): () => void {
    this.#sends += 1;
    return () => {
      this.#sends -= 1;
    };
  }
}

/** Whether a rollover should begin. The turn loop asks between steps, and an idle conversation whenever it wakes. */
export function rolloverDue(conversation: ConversationView): boolean {
  return !conversation.gate.hasCalls && !conversation.gate.hasSends && wantsRollover(conversation);
}

/** Whether one will be due once the running work has ended. A script starts no more calls then. */
export function wantsRollover(conversation: ConversationView): boolean {
  const { state, journal } = conversation;
  if (state.closing === "cancelled") return false;
  const { historyLength, historySize } = workflowInfo();
  const events = journal.spec?.rolloverEvents ?? DEFAULTS.rolloverEvents;
  const isLong = historyLength >= events || historySize >= ROLLOVER_BYTES || Date.now() >= idleRolloverAt(conversation);
  // An open step cannot be compacted, so one that is too large to carry has to finish in this run.
  return isLong && (state.turn?.openReply === undefined || fitsInRollover(conversation));
}

/** The same question in the middle of a step. */
export function rolloverDueInStep(conversation: ConversationView): boolean {
  return rolloverDue(conversation) && callsOnlyWait(conversation);
}

/** Whether a rollover that has begun may complete, or the run end: all signals, hooks and audit records are out. */
export function isDrained(conversation: ConversationView): boolean {
  return !conversation.gate.hasSends && !owesAudit(conversation);
}

/** Whether the run may close. Whatever it has begun would end with it. */
export function mayClose(conversation: ConversationView): boolean {
  return isDrained(conversation) && !owesUndo(conversation.state);
}

/** Whether no model call is coming soon: there is no turn, or it only waits, or a rollover has begun. */
export function isPaused(conversation: ConversationView): boolean {
  const { state, gate } = conversation;
  return !state.turn || state.turn.asksAfter !== undefined || gate.isClosed || callsOnlyWait(conversation);
}

/** A rollover writes the context into history twice more, so it waits for a rest, and needs a small context. */
export function idleRolloverAt({ state, journal }: ConversationView): number {
  const { spec, context, held } = journal;
  const { historyLength, historySize } = workflowInfo();
  if (state.turn || !spec || historyLength < spec.rolloverEvents * IDLE_SHARE) return Infinity;
  const { bytes } = totalSize(context);
  // Storage takes a payload that is large enough. Without it, an archive gets a copy of what was compacted too.
  const addedBytes = !spec.storage ? bytes + totalSize(held).bytes : bytes > SIZES.offload ? 0 : 2 * bytes;
  const isCostly = addedBytes > Math.max(IDLE_COST.bytes, historySize * IDLE_COST.share);
  return isCostly && patched("idle-keeps-large-context") ? Infinity : state.idleSince + spec.idleRolloverMs;
}

/** The fields that later releases added are small. They are not counted, so that old histories replay the same. */
export function fitsInRollover(conversation: ConversationView): boolean {
  const { state, journal } = conversation;
  if (journal.spec?.storage === true) return true;
  const recent = state.recent.map((span) => ({ ...span, content: undefined }));
  const turn = state.turn && { ...state.turn, answerNowSeq: undefined };
  const context = totalSize(journal.context).bytes - cuttableBytes(conversation);
  // Only a settlement can bring a result.
  const overtaking = state.overtaking?.some(({ decision }) => decision) ? state.overtaking : undefined;
  return context + jsonBytes({ ...state, recent, turn, overtaking, failed: undefined }) <= SIZES.rollover;
}

/** Whether each open call waits for a request, a child, an equal call or its script, which a new run can do as well. */
function callsOnlyWait(conversation: ConversationView): boolean {
  const children = conversation.state.children.filter(({ report }) => !report);
  const scripts = [...conversation.resting.values()].filter(({ seq }) => seq === conversation.journal.head.seq);
  const waiting = [...openRequests(conversation), ...children].map(({ callId }) => callId);
  waiting.push(...scripts.flatMap(({ callIds }) => callIds));
  const leading = openCalls(conversation).filter((callId) => !conversation.duplicates.has(callId));
  return leading.length > 0 && leading.every((callId) => waiting.includes(callId));
}
