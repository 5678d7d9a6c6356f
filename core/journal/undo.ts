// What the journal, events and answers say of calls that were to be undone.
import type { Json } from "../base/json.ts";
import type { Outcome } from "./outcome.ts";

/** The built-in tool with which a model undoes calls. */
export const UNDO_TOOL = "outlast_undo";

/** An undo is a call under this name: in the audit, in a request and in the Temporal UI. */
export function undoNameOf(tool: string): string {
  return `undo:${tool}`;
}

/** Completes "It was not undone:". May gain members. */
export const NOT_UNDONE = {
  no_undo: "its tool cannot be undone",
  outcome_unknown: "it is not known whether it took effect",
  running: "it still runs, and will be undone if it succeeds",
  undo_failed: "the undo failed, and an operator has been asked to see to it",
  undo_unknown: "the undo may or may not have worked, and an operator has been asked to check",
} as const;

export type NotUndoneReason = keyof typeof NOT_UNDONE;

export interface UndoneCall {
  /** For a sub-agent's call, the id of the call that ran the sub-agent. */
  callId: string;
  tool: string;
  /** Left out if it is large. */
  input?: Json | undefined;
}

export interface NotUndoneCall extends UndoneCall {
  reason: NotUndoneReason;
}

/** Each list has the newest call first. */
export interface UndoReport {
  undone: UndoneCall[];
  notUndone: NotUndoneCall[];
}

/** One call was undone or, with `reason`, was not. */
export interface UndoEntry extends UndoneCall {
  /** Tells the calls of one sub-agent apart, which share their `callId`. */
  key: string;
  reason?: NotUndoneReason | undefined;
  /** The undo's own call, if one was made. */
  by?: ({ callId: string } & Pick<Outcome, "status" | "error" | "attempts">) | undefined;
}

export function undoReportOf(calls: readonly UndoEntry[]): UndoReport {
  const plain = ({ callId, tool, input }: UndoEntry): UndoneCall => ({
    callId,
    tool,
    ...(input !== undefined && { input }),
  });
  return {
    undone: calls.filter(({ reason }) => !reason).map(plain),
    notUndone: calls.flatMap((call) => (call.reason ? { ...plain(call), reason: call.reason } : [])),
  };
}

export function undoText({ callId, tool, input, reason, by }: UndoEntry, withValues = true): string {
  const values = withValues && input !== undefined ? ` with ${JSON.stringify(input)}` : "";
  const call = `The call to ${tool}${values} (${callId})`;
  if (!reason) return `${call} was undone. Its result no longer holds, and it can be made again.`;
  const error = withValues && by?.error ? ` The error: ${JSON.stringify(by.error.message)}` : "";
  return `${call} was not undone: ${NOT_UNDONE[reason]}.${error}`;
}
