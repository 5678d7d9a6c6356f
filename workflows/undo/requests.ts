// The ways to ask for an undo, besides a turn that ends without an answer: a client, the model, and a failed sub-agent.
import { workflowInfo } from "@temporalio/workflow";
import type { Json } from "../../core/base/json.ts";
import { clip } from "../../core/base/text.ts";
import { failure, type Outcome } from "../../core/journal/outcome.ts";
import { undoReportOf } from "../../core/journal/undo.ts";
import type { Report } from "../../core/wire/children.ts";
import type { MessageRef } from "../../core/wire/conversation.ts";
import type { Undoable, UndoStatus } from "../../core/wire/undo.ts";
import type { KnownCall } from "../calls/call.ts";
import { NOT_STARTED } from "../calls/not-started.ts";
import { refusal } from "../errors.ts";
import { cancelMessage } from "../inbox/inbox.ts";
import { turnStatus } from "../queries.ts";
import { spanOf } from "../record.ts";
import type { Conversation, ConversationView } from "../state.ts";
import { addCalls, callsOfTurn, isOwed, noteUndoneKey } from "./ledger.ts";
import { entryOf, undone, wantUndone } from "./undo.ts";

const LISTED_CALLS = 20;

export function checkUndo(conversation: ConversationView, ref: MessageRef): void {
  const { parent, undo } = conversation.state;
  if (typeof ref?.messageId !== "string")
    throw refusal("invalid_input", "An undo is { messageId, actorId?, tenant? }.");
  if (parent)
    throw refusal("invalid_input", `A sub-agent's calls are undone with its caller's turn, in ${parent.root}.`);
  const status = turnStatus(conversation, ref);
  const name = JSON.stringify(ref.messageId);
  if (status.state === "unknown") {
    const { code = "not_found", message = `${workflowInfo().workflowId} has no recent message ${name}.` } =
      status.refusal ?? {};
    throw refusal(code, message);
  }
  if (status.state === "ended" && status.from <= (undo?.forgottenThrough ?? 0))
    throw refusal(
      "not_found",
      `The turn of ${name} is too far back, so its calls are no longer kept. None was undone.`,
    );
}

/** A turn that still runs is stopped, and undoes its calls as it ends. */
export function acceptUndo(conversation: Conversation, ref: MessageRef): void {
  const turn = turnIdOf(conversation, ref);
  if (turnStatus(conversation, ref).state === "ended") wantUndone(callsOfTurn(conversation.state, turn), turn);
  else cancelMessage(conversation, ref);
}

export function undoStatus(conversation: ConversationView, ref: MessageRef): UndoStatus {
  const { state } = turnStatus(conversation, ref);
  const calls = state === "unknown" ? [] : callsOfTurn(conversation.state, turnIdOf(conversation, ref));
  return {
    pending: state === "queued" || state === "running" || calls.some(isOwed),
    standing: calls.some(({ status }) => status === "done"),
    report: reportOn(calls),
  };
}

/** The model's built-in. With no arguments it takes the newest turn that has something to undo. */
export async function runUndoTool(conversation: Conversation, known: KnownCall, admitted?: Outcome): Promise<Outcome> {
  const { turn, call } = known;
  if (turn.cancelled) return NOT_STARTED;
  const { callIds = [], tool } = (admitted?.input ?? call.input) as { callIds?: string[]; tool?: string };
  const all = conversation.state.undo?.calls ?? [];
  const named = all.filter(
    (each) => (!tool || each.tool === tool) && (!callIds.length || callIds.includes(each.callId)),
  );
  const newest = named.findLast(({ status }) => status !== "undone" && (tool || status !== "no_undo"));
  const calls =
    callIds.length > 0 ? named : named.filter((each) => (tool ? each === newest : each.turn === newest?.turn));
  if (calls.length === 0 || callIds.some((id) => !calls.some(({ callId }) => callId === id))) {
    const standing = all.filter(({ status }) => status === "done").slice(-LISTED_CALLS);
    const list = clip(JSON.stringify(standing.map(({ callId, tool, input }) => ({ callId, tool, input }))), 2000);
    return failure("failed", `Nothing was undone, since no such call is known. These can be undone: ${list}`);
  }
  wantUndone(calls, turn.id);
  await undone(conversation);
  // The entries that come with this result have the arguments.
  const result = reportOn(calls.map((each) => ({ ...each, input: undefined })));
  return { status: "ok", result: result as unknown as Json };
}

/** A sub-agent's calls become its caller's. If it gave no answer they are undone now, or else with a stopped turn. */
export async function adoptCalls(conversation: Conversation, { turn, call }: KnownCall, report: Report): Promise<void> {
  const own = (report.undoable ?? []).map((each) => ({
    ...each,
    callId: call.id,
    turn: turn.id,
    wantedBy: undefined,
    told: undefined,
  }));
  const added = addCalls(conversation.state, own);
  for (const each of added) if (each.status === "undone") noteUndoneKey(conversation.state, each);
  if (report.outcome.status === "ok" || turn.cancelled) return;
  wantUndone(added, turn.id);
  await undone(conversation);
}

function reportOn(calls: readonly Undoable[]): UndoStatus["report"] {
  return undoReportOf(calls.flatMap((call) => (call.status === "done" ? [] : entryOf(call))).reverse());
}

function turnIdOf({ state }: ConversationView, { messageId }: MessageRef): string {
  return spanOf(state, messageId)?.joined ?? messageId;
}
