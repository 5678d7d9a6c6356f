import type { Json } from "../base/json.ts";
import type { Outcome } from "../journal/outcome.ts";
import type { ToolSpec } from "../journal/spec.ts";
import type { NotUndoneReason, UndoReport } from "../journal/undo.ts";
import type { HolderRef } from "./effect.ts";

export type Whole = NonNullable<Outcome["whole"]>;

/** What the outcome of a call keeps for its tool's `undo`. */
export interface ForUndo {
  /** The whole result. `outcome` means that the outcome's own fields have it. Unset if it could not be kept. */
  result?: Whole | "outcome" | undefined;
  /** For a `once` call: the entry in its claim, which the undo frees. */
  holds?: Pick<HolderRef, "claim" | "holder">;
  /** For an `idempotent` call: its idempotency key. */
  key?: string;
}

/** How a tool's undo is scheduled. */
export type UndoSpec = Pick<ToolSpec, "timeoutMs" | "heartbeatMs" | "retry" | "queueMs"> &
  Pick<ToolSpec["policy"], "queue" | "mcp">;

/** A call with an effect, as its conversation remembers it. */
export interface Undoable extends Pick<ForUndo, "holds" | "key"> {
  callId: string;
  turn: string;
  tool: string;
  agent: string;
  /** `done` can be undone. */
  status: "done" | "undone" | NotUndoneReason;
  /** The conversation whose journal has the call, and its id there. */
  source: { workflowId: string; callId: string };
  /** Unset if the tool has no `undo`. */
  spec?: UndoSpec | undefined;
  /** Copies of what the source's journal has, if they are small. */
  input?: Json | undefined;
  result?: Whole | undefined;
  /** The start of its turn's message, if a function chooses the agent's tools. */
  message?: string | undefined;
  /** The turn that wants it undone. */
  wantedBy?: string | undefined;
  /** The status that the journal last reported. */
  told?: Undoable["status"] | undefined;
  /** Its undo's own call. */
  undoneBy?: Undoable["source"];
  /** Its undo has failed, and no operator has been asked yet. */
  unreported?: true | undefined;
}

/** What an undo's activity needs to find the call's arguments and result. */
export type UndoTask = Pick<Undoable, "source" | "result" | "key"> & { hasInput: boolean };

/** `report` is final once `pending` is false. `standing` says that a call could still be undone. */
export interface UndoStatus {
  pending: boolean;
  standing: boolean;
  report: UndoReport;
}

type Ended = Pick<Outcome, "undo" | "whole" | "result" | "cut" | "error">;

/** What an undo gets as the result. It is null for a call that was found to have happened, with no result given. */
export function wholeOf(ended: Ended): Whole | undefined {
  const { undo, result = null, error } = ended;
  if (undo?.result === "outcome") return ownResultOf(ended);
  return undo?.result ?? (result === null && !error ? { json: null } : undefined);
}

export function ownResultOf({ whole, result = null, cut, error }: Ended): Whole | undefined {
  return cut || error ? undefined : (whole ?? { json: result });
}

export function withHolder(outcome: Outcome, { claim, holder }: HolderRef): Outcome {
  return { ...outcome, undo: { ...outcome.undo, holds: { claim, holder } } };
}
