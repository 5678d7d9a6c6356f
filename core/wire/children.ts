import type { Deeds } from "../journal/entries.ts";
import type { Outcome } from "../journal/outcome.ts";
import type { BudgetSpec, ToolSpec } from "../journal/spec.ts";
import type { Usage } from "../journal/usage.ts";
import type { BaseTask } from "./activities.ts";
import type { AuditScope } from "./audit.ts";
import type { Holder } from "./claim.ts";
import type { Doubt, EffectOrder, HolderRef, Serves } from "./effect.ts";
import type { Undoable } from "./undo.ts";

export const CALL_WORKFLOW_TYPE = "outlastCall";

/** Work that outlives a step, and so is a workflow of its own: a call in the background, or a sub-agent. */
export interface ChildInfo {
  /** `call` is one to an `activityTool` or a `workflowTool` that its step waits for to the end. */
  kind: "background" | "agent" | "call";
  workflowId: string;
  callId: string;
  tool: string;
  turn: string;
}

/** What a sub-agent knows of the conversation that called it. */
export interface Parent {
  workflowId: string;
  /** The conversation at the top, which answers requests, and for which the actor's token is sealed. */
  root: string;
  /** The conversations between the parent and the top. */
  between?: string[];
  /** Levels of sub-agents that may still follow. */
  depthLeft: number;
  /** Its share of what the parent's budgets had left. */
  allowance: BudgetSpec;
  /** Marks of the calls above it that may have taken effect. It needs an approval to repeat one. */
  unsettled?: string[];
  serves?: Serves;
  order?: EffectOrder;
  doubts?: Doubt[];
  audited?: true;
  /** The conversation at the top has a user, who can answer a question. */
  attended?: true;
  /** An agent above it has `onRequest`. */
  notifies?: true;
  /** An agent above it has `onTurnEnd`, and counts its usage. */
  reported?: true;
  /** An agent above it can undo calls, so it lists its own. */
  undoes?: true;
  /** How many bytes that list may take, since the agents above it have to keep it too. */
  undoRoom?: number;
}

/** The input of a background call's workflow. */
export interface CallStart {
  version: number;
  task: BaseTask & Required<Pick<BaseTask, "home">>;
  tool: ToolSpec;
  graceMs: number;
  /** Set if the conversation is audited. */
  audit?: AuditScope;
}

/** A `workflowTool` may hold its claim for a year. So its parent is given what to report there if it is terminated. */
export interface ClaimTaken {
  workflowId: string;
  holds: HolderRef;
  holder: Holder;
}

/** What a sub-agent that was terminated could not report. */
export interface Remains extends Pick<Report, "undoable"> {
  usage: Usage;
}

/** What a child signals to its parent when it ends. */
export interface Report {
  /** The child's own. A call's id would not do, since after a reset another call may have it. */
  workflowId: string;
  outcome: Outcome;
  usage?: Usage;
  /** It failed, but may have had an effect. */
  unsettled?: boolean;
  /** Its place in the claim, by which the turn can hold an unknown outcome, or find how it was settled. */
  holds?: HolderRef;
  /** Marks of a sub-agent's own calls that may have taken effect. */
  marks?: string[];
  /** A sub-agent's calls with an effect, for the model to be told of if their turn is replaced. */
  deeds?: Deeds;
  /** A sub-agent's calls with an effect, for its caller to undo. */
  undoable?: Undoable[];
  /** Where a sub-agent's effects left the order. */
  order?: EffectOrder;
  doubts?: Doubt[];
}
