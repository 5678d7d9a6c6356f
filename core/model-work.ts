import type { Unaudited } from "./audit.ts";
import type { Cut, Position, Reply } from "./journal.ts";
import type { Tagged } from "./telemetry.ts";

export interface ModelTask extends Tagged {
  agent: string;
  at: Position;
  /** An index into the spec's models. */
  model: number;
  turn: string;
  step: number;
  /** Counts this turn's model activities, so that followers can tell a newer attempt from an older. */
  round: number;
  /** The step limit is reached: answer without tools. */
  final?: true;
  unaudited?: Unaudited;
}

/** `audited` is set by a worker with audit, and says whether it wrote the task's `unaudited` entries. */
export type ModelResult = Reply & { audited?: boolean };

export interface SummaryTask extends Pick<ModelTask, "agent" | "at" | "model" | "turn" | "telemetry"> {
  cut: Cut;
  /** What the model can be given. */
  roomTokens: number;
}

/** A piece of a reply that is still being written. Each text starts at its offset in the whole. */
export interface Frame extends Pick<ModelTask, "turn" | "step" | "round"> {
  at: number;
  attempt: number;
  text: [offset: number, text: string];
  reasoning: [offset: number, text: string];
}
