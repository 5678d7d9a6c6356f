// The conversation's list of calls with an effect, which outlasts compactions and rollovers. It follows the journal.
import { workflowInfo } from "@temporalio/workflow";
import { jsonBytes } from "../../core/base/json.ts";
import { seqOfCallId } from "../../core/base/names.ts";
import { clip } from "../../core/base/text.ts";
import { type EntryOf, type LateOutcome, openingMessage } from "../../core/journal/entries.ts";
import { type Outcome, refusal } from "../../core/journal/outcome.ts";
import type { ToolSpec } from "../../core/journal/spec.ts";
import { UNDO_TOOL } from "../../core/journal/undo.ts";
import { type Undoable, wholeOf } from "../../core/wire/undo.ts";
import type { Conversation, ConversationView, State, StateView } from "../state.ts";
import { stepCalls, toolOfCall } from "../step/open-step.ts";

export interface Ledger {
  /** In the order in which they ended. */
  calls: Undoable[];
  /** Calls up to this place in the journal may have been forgotten. */
  forgottenThrough?: number;
  /** The keys of the last `idempotent` calls that were undone. No claim tells of those that an operator undid. */
  undoneKeys?: string[];
}

/** `turn` bounds the running turn's calls, which are never forgotten, so that a rollover can carry them. */
const BYTES = { ledger: 128 * 1024, turn: 512 * 1024, value: 2048 };
const MESSAGE_LENGTH = 2000;
/** Each `idempotent` call is sent the list, so it stops here. A call finds older keys by the claims of their undos. */
const UNDONE_KEYS = 256;

export const LEDGER_FULL = refusal(
  "without OUTLAST_STORAGE, this turn can keep no more calls for an undo. Answer with what you have.",
);

export function keepLedger(conversation: Conversation): void {
  const { state, journal } = conversation;
  journal.watch((entry) => {
    if (entry.type === "outcome") noteOutcome(conversation, entry);
    else if (entry.type === "result")
      noteEnd(state, callAt(state, workflowInfo().workflowId, entry.callId), entry, statusOf(entry));
    else if (entry.type === "late_outcome" && !entry.takenBack) noteLate(state, workflowInfo().workflowId, entry);
    // The turn goes on, and may count on a call that was still open when it failed.
    else if (entry.type === "turn_retry") for (const call of callsOfTurn(state, entry.turn)) call.wantedBy = undefined;
  });
}

/** Other agents keep no ledger. */
export function canUndo({ state, journal }: ConversationView): boolean {
  return Boolean(state.parent?.undoes || state.undo || journal.spec?.tools.some(({ name }) => name === UNDO_TOOL));
}

export function callsOfTurn({ undo }: StateView, turn: string): Undoable[] {
  return undo?.calls.filter((call) => call.turn === turn) ?? [];
}

/** The bytes left for the running turn's calls. Copies of values do not count, since they can be dropped. */
export function roomInLedger(conversation: ConversationView): number {
  const { state, journal } = conversation;
  if (journal.spec?.storage || !canUndo(conversation)) return Number.MAX_SAFE_INTEGER;
  const kept = callsOfTurn(state, state.turn?.id ?? "").map((call) => ({
    ...call,
    input: undefined,
    result: undefined,
  }));
  return (state.parent?.undoRoom ?? BYTES.turn) - jsonBytes(kept);
}

/** A later `idempotent` call must not be given the key of one that was undone. */
export function noteUndoneKey({ undo }: State, { key }: Undoable): void {
  if (undo && key && !undo.undoneKeys?.includes(key))
    undo.undoneKeys = [...(undo.undoneKeys ?? []), key].slice(-UNDONE_KEYS);
}

/** Adds calls, and returns those that are new. One effect is listed once, under the turn that had it first. */
export function addCalls(state: State, calls: readonly Undoable[]): Undoable[] {
  state.undo ??= { calls: [] };
  const { undo } = state;
  const added = calls.filter((call) => !undo.calls.some((known) => isSameEffect(known, call)));
  undo.calls.push(...added);
  shrink(undo, state.turn?.id);
  return added;
}

function isSameEffect(known: Undoable, { holds, key }: Undoable): boolean {
  // An equal `idempotent` call that succeeds says more than one that was cut short.
  if (known.status === "outcome_unknown" && !holds) return false;
  return holds ? known.holds?.holder === holds.holder : key !== undefined && known.key === key;
}

function noteOutcome(conversation: Conversation, entry: EntryOf<"outcome">): void {
  const { state, journal } = conversation;
  const { dynamic } = journal.spec ?? {};
  if (!canUndo(conversation)) return;
  const tool = toolOfCall(conversation, { id: entry.callId, tool: entry.tool });
  if (!tool || tool.effect === "read" || tool.runs?.in === "agent") return;
  const status = statusOf(entry, tool);
  if (!status) return;
  const { callId, turn, undo } = entry;
  const proposed = stepCalls(conversation).find(({ id }) => id === callId);
  const message = dynamic && tool.undo ? openingMessage(journal.context, turn)?.text : undefined;
  const call: Undoable = {
    ...{ callId, turn, tool: tool.name, agent: state.agent, spec: tool.undo, holds: undo?.holds, key: undo?.key },
    status: status === "done" && !tool.undo ? "no_undo" : status,
    source: { workflowId: workflowInfo().workflowId, callId },
    input: ifSmall(entry.input ?? proposed?.input),
    result: tool.undo && status === "done" ? ifSmall(wholeOf(entry)) : undefined,
    message: message && clip(message, MESSAGE_LENGTH),
  };
  addCalls(state, [call]);
}

/** Undefined if the call changed nothing, or repeats one that another call made. */
function statusOf(outcome: Outcome, tool?: ToolSpec): Undoable["status"] | undefined {
  const { status, error, unproven, fallback, undo, attempts = 1 } = outcome;
  if (status === "running") return "running";
  const wasCutShort = (status === "error" && (error?.kind !== "failed" || attempts > 1)) || status === "cancelled";
  if (status === "unknown" || unproven || fallback) return "outcome_unknown";
  // A repeat has `undo` only if it is the very same call, made again after a reset.
  if (status === "ok" || error?.kind === "bad_result" || (error?.kind === "already_done" && undo?.holds)) return "done";
  return tool?.effect === "idempotent" && wasCutShort ? "outcome_unknown" : undefined;
}

/** A call that was running, or unknown, has ended. */
function noteEnd(
  { undo }: State,
  call: Undoable | undefined,
  ended: Outcome | LateOutcome,
  status: Undoable["status"] | undefined,
): void {
  if (!undo || (call?.status !== "running" && call?.status !== "outcome_unknown")) return;
  undo.calls = undo.calls.filter((each) => each !== call);
  if (!status) return;
  const { holds = call.holds, key = call.key } = ("status" in ended && ended.undo) || {};
  Object.assign(call, { holds, key, status: status === "done" && !call.spec ? "no_undo" : status });
  if (status === "done" && call.spec) call.result = ifSmall(wholeOf(ended));
  undo.calls.push(call);
}

/** A call of that workflow's has ended after it was given up as unknown. It may be an undo. */
export function noteLate(state: State, workflowId: string, late: LateOutcome): void {
  const undoing = state.undo?.calls.find(
    ({ undoneBy: by }) => by?.workflowId === workflowId && by.callId === late.callId,
  );
  const hasHappened = !late.error || late.error.kind === "bad_result";
  if (!undoing) noteEnd(state, callAt(state, workflowId, late.callId), late, hasHappened ? "done" : undefined);
  else if (hasHappened) Object.assign(undoing, { status: "undone", wantedBy: undoing.wantedBy ?? undoing.turn });
  // An operator has found that the undo did nothing, so it may be asked for again.
  else if (late.decision) Object.assign(undoing, { status: "done", wantedBy: undefined, told: undefined });
  // The undo's own failure has closed its request, so it needs another.
  else if (undoing.status === "undo_unknown")
    Object.assign(undoing, { status: "undo_failed", wantedBy: undoing.wantedBy ?? undoing.turn, unreported: true });
}

function callAt({ undo }: State, workflowId: string, callId: string): Undoable | undefined {
  return undo?.calls.find(({ source }) => source.workflowId === workflowId && source.callId === callId);
}

function ifSmall<T>(value: T): T | undefined {
  return jsonBytes(value) <= BYTES.value ? value : undefined;
}

/** From the oldest on, it drops the copies of values, and then whole calls, but none that is still needed. */
function shrink(ledger: Ledger, runningTurn: string | undefined): void {
  let excess = jsonBytes(ledger.calls) - BYTES.ledger;
  for (const call of ledger.calls) {
    if (excess <= 0) return;
    excess -= jsonBytes(call);
    Object.assign(call, { input: undefined, result: undefined });
    excess += jsonBytes(call);
  }
  ledger.calls = ledger.calls.filter((call) => {
    const isNeeded = call.turn === runningTurn || call.status === "running" || isOwed(call);
    if (excess <= 0 || isNeeded) return true;
    excess -= jsonBytes(call);
    ledger.forgottenThrough = Math.max(ledger.forgottenThrough ?? 0, seqOfCallId(call.callId) ?? 0);
    return false;
  });
}

/** Whether it is wanted, and has yet to be undone or reported. */
export function isOwed({ wantedBy, told, status }: Undoable): boolean {
  return wantedBy !== undefined && told !== status;
}

export function owesUndo({ undo }: StateView): boolean {
  return undo?.calls.some(isOwed) === true;
}
