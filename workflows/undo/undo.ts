// Undoes calls. Whoever wants that marks them in the ledger, and one loop takes them, newest first and one at a time.
import { CancellationScope, condition, workflowInfo } from "@temporalio/workflow";
import { DEFAULTS } from "../../core/base/defaults.ts";
import { hashOf } from "../../core/base/hash.ts";
import { clip } from "../../core/base/text.ts";
import { toMs } from "../../core/base/time.ts";
import { failure } from "../../core/journal/outcome.ts";
import type { ToolSpec } from "../../core/journal/spec.ts";
import { type UndoEntry, undoNameOf } from "../../core/journal/undo.ts";
import type { BaseTask } from "../../core/wire/activities.ts";
import { claimPrefixOf } from "../../core/wire/claim.ts";
import type { Undoable, UndoSpec } from "../../core/wire/undo.ts";
import { auditForCall } from "../audit/audit.ts";
import { executeStandalone } from "../calls/attempts.ts";
import { type PreparedCall, prepareStandalone } from "../calls/task.ts";
import { releaseClaim, reportToClaim } from "../claims/notes.ts";
import { publishMemo } from "../record.ts";
import { actorOf, type Conversation, type ConversationView, firstRunIdOf, specOf, tokenOf } from "../state.ts";
import { applyWishes, dropWakeups } from "../wakeups.ts";
import { isOwed, keepLedger, noteUndoneKey, owesUndo } from "./ledger.ts";

/** Nobody reads an undo's result, so it gets little room. */
const RESULT_BYTES = 4096;

/** Runs beside the turns, so that one which waits for days holds up no undo. */
export async function keepUndoing(conversation: Conversation): Promise<never> {
  const { state, gate } = conversation;
  const nextCall = (): Undoable | undefined => (gate.isClosed ? undefined : state.undo?.calls.findLast(isOwed));
  keepLedger(conversation);
  for (;;) {
    await condition(() => nextCall() !== undefined);
    const release = gate.holdForSend();
    for (let call = nextCall(); call; call = nextCall()) await undoOne(conversation, call);
    publishMemo(conversation);
    release();
  }
}

export function wantUndone(calls: readonly Undoable[], turn: string): void {
  for (const call of calls) if (!isOwed(call)) call.wantedBy = turn;
}

/** Resolves once every call that is wanted has been undone or reported. A cancel does not cut that short. */
export function undone({ state }: ConversationView): Promise<void> {
  return CancellationScope.nonCancellable(() => condition(() => !owesUndo(state)));
}

export function entryOf({ callId, tool, input, status, source }: Undoable): UndoEntry {
  return {
    callId,
    tool,
    input,
    key: hashOf(source).slice(0, 12),
    reason: status === "undone" || status === "done" ? undefined : status,
  };
}

async function undoOne(conversation: Conversation, call: Undoable): Promise<void> {
  const turn = call.wantedBy as string;
  const by = call.status === "done" ? await runUndo(conversation, call) : undefined;
  if (call.unreported) {
    call.unreported = undefined;
    await askOperator(conversation, call, beginUndo(conversation, call), "It ended in an error after it was given up.");
  }
  if (call.status === "undone") await freeEffect(conversation, call);
  call.told = call.status;
  conversation.journal.append(turn, { type: "undo", ...entryOf(call), by });
}

async function runUndo(conversation: Conversation, call: Undoable): Promise<UndoEntry["by"]> {
  const prepared = beginUndo(conversation, call);
  const { callId, input } = prepared.task();
  const { outcome: ran, holds } = await executeStandalone(prepared);
  const outcome = holds ? await reportToClaim(prepared, holds, ran, input) : ran;
  const place = { turn: call.wantedBy ?? call.turn, call: { id: callId, tool: prepared.tool.name } };
  const { status, error, attempts } = applyWishes(conversation, place, outcome);
  // After a reset, the undo's own claim refuses it: as done, or for want of an approval if its outcome is unknown.
  const hasRun = status === "ok" || error?.kind === "bad_result" || error?.kind === "already_done";
  const isUnknown = status === "unknown" || error?.kind === "not_approved";
  if (!hasRun && !isUnknown) await askOperator(conversation, call, prepared, error?.message);
  // A late outcome may have come meanwhile.
  if (call.status === "done") call.status = hasRun ? "undone" : isUnknown ? "undo_unknown" : "undo_failed";
  return { callId, status, error: error && { ...error, message: clip(error.message, 500) }, attempts };
}

/** An undo is a `once` call whose claim is named after the effect that it undoes, so no reset can run it twice. */
function beginUndo(conversation: ConversationView, call: Undoable): PreparedCall {
  const { state, journal } = conversation;
  const { workflowId, taskQueue } = workflowInfo();
  const callId = `undo_${journal.head.seq}`;
  call.undoneBy = { workflowId, callId };
  const { notifies, deployGraceMs } = specOf(conversation);
  const { queue, mcp, ...times } = call.spec as UndoSpec;
  const { source, input, result, key } = call;
  const policy = { fingerprint: "undo", undoes: call.tool, repeatable: true, queue, mcp } as const;
  const tool: ToolSpec = {
    ...{ name: undoNameOf(call.tool), description: "", schema: {}, effect: "once", policy, ...times },
    ...{ requestMs: 0, reconciles: false, holds: false, fallsBack: false },
  };
  const first = state.parent?.serves?.conversation ?? firstRunIdOf(conversation);
  const seed = hashOf("undo", first, call.holds?.holder ?? call.key ?? source);
  const task: BaseTask = {
    ...{ callId, seed, policy, input: input ?? {}, agent: call.agent, turn: call.turn, room: RESULT_BYTES },
    actor: actorOf(conversation),
    at: journal.head,
    token: mcp && tokenOf(conversation),
    telemetry: state.turn?.telemetry,
    serves: { conversation: first, message: seed, startedAt: 0, background: [] },
    claim: { root: state.parent?.root ?? workflowId, taskQueue, notifies: notifies || undefined },
    audit: auditForCall(conversation, callId),
    home: { workflowId, message: call.message ?? "" },
    undo: { source, result, key, hasInput: input !== undefined },
  };
  return prepareStandalone(tool, task, deployGraceMs);
}

/** Lists a failed undo where operators find unknown outcomes. That request holds up nothing, and outlives the run. */
async function askOperator(
  conversation: ConversationView,
  { source }: Undoable,
  prepared: PreparedCall,
  cause = "",
): Promise<void> {
  const { claim, callId, input } = prepared.task();
  const holder = hashOf(firstRunIdOf(conversation), callId, prepared.tool.name);
  const holds = { claim: claimPrefixOf(claim?.root ?? "") + holder, holder, keepMs: toMs(DEFAULTS.tool.keyFor) };
  const ask = "Undo the call yourself and settle this as happened, or settle it as not happened.";
  const reason = `The undo of ${source.callId} in ${source.workflowId} failed: ${clip(cause, 500)} ${ask}`;
  await reportToClaim(prepared, holds, failure("unknown_outcome", reason), input);
}

/** Lets the same call be made again, and takes back the wake-ups that it set. */
async function freeEffect(conversation: Conversation, call: Undoable): Promise<void> {
  const { holds, callId, source } = call;
  if (holds) await releaseClaim(holds, "It was undone.");
  noteUndoneKey(conversation.state, call);
  if (source.workflowId === workflowInfo().workflowId) dropWakeups(conversation, (each) => each.callId === callId);
}
