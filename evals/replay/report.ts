import type { Json } from "../../core/base/json.ts";
import type { Usage } from "../../core/journal/usage.ts";

export const REPLAY_VERSION = 1;

export interface ReplayReport {
  version: typeof REPLAY_VERSION;
  workflowId: string;
  /** What the steps were put to. */
  label: string;
  /** Every step was replayed, and each made the recorded choice. */
  same: boolean;
  /** The `number` of the first step that made another. */
  firstDifference?: number | undefined;
  steps: ReplayedStep[];
  /** Of the steps that were replayed: as recorded, and now. */
  usage: { recorded: Usage; replayed: Usage };
}

export interface ReplayedStep {
  /** From 1, across turns. */
  number: number;
  /** The id and the text of the message that started its turn. */
  turn: string;
  message: string;
  /** `skipped` means that the record lacks what the model was sent, and `error` that the model gave no reply. */
  status: "same" | "different" | "skipped" | "error";
  difference?: "tools" | "arguments" | "output" | "ending" | undefined;
  recorded: Choice;
  replayed?: Choice;
  /** Why it was skipped or failed, or what its prompt lacked. */
  note?: string | undefined;
}

/** What a reply chose to do. */
export interface Choice {
  /** With their arguments mended. `problem` says why one would not have run. */
  calls: { tool: string; input: Json; problem?: string }[];
  text: string;
  output?: Json | undefined;
  /** Set if a reply with no calls cannot stand as an answer. */
  ending?: "blocked" | "cut off" | "unusable" | undefined;
  usage: Usage;
}
