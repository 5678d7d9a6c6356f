import type { ChosenFor } from "../define/choice.ts";
import { BYTES_PER_TOKEN } from "../journal/context.ts";
import type { Cut, Position, Reply } from "../journal/entries.ts";
import type { AgentSpec } from "../journal/spec.ts";
import type { Usage } from "../journal/usage.ts";
import type { Unaudited } from "./audit.ts";
import type { ModelQueue, Paced } from "./quota.ts";
import type { Tagged } from "./telemetry.ts";

export interface ModelTask extends Paced, Tagged {
  agent: string;
  at: Position;
  /** An index into the spec's models. */
  model: number;
  /** Set if a function chose them. */
  chosenFor?: ChosenFor;
  turn: string;
  step: number;
  /** Counts this turn's model activities, so that followers can tell a newer attempt from an older. */
  round: number;
  /** The step limit is reached: answer without tools. */
  final?: true;
  /** Counts this model's attempts at this step. Unset for the first. */
  attempt?: number;
  /**
   * Asks no model: the turn is cancelled, and this reads the task's running attempt from its last heartbeat. It runs
   * inside a workflow task, where it cannot query for the spec, so it is given the part that it needs.
   */
  cancelled?: Pick<AgentSpec, "variant" | "models">;
  unaudited?: Unaudited;
}

export interface ModelResult extends Reply {
  /** Set by a worker with audit: whether it wrote the task's `unaudited` entries. */
  audited?: boolean;
  /** Those that the context does not have yet. */
  warnings?: string[];
  /** What probes cost. It is kept out of the reply's `usage`, which also measures the context. */
  probeUsage?: Usage;
  /** For a `cancelled` task: when Temporal last heard from the attempt, if it seems to be dead. */
  heartbeatAt?: number | undefined;
  /** For a `cancelled` task: how long to wait for the attempt, if less than usual. */
  waitMs?: number;
}

/** The details of the failure of a reply's or a summary's activity. */
export interface FailureDetails {
  /** Unset if the provider refused the request before it began. */
  usage?: Usage | undefined;
  retryAfterMs?: number | undefined;
  warning?: string | undefined;
  /** Set for a throttled request if the provider takes others, which are paced in this queue. */
  queue?: ModelQueue | undefined;
}

export interface SummaryTask
  extends Pick<ModelTask, "agent" | "at" | "model" | "chosenFor" | "turn" | "telemetry" | "quota"> {
  cut: Cut;
  /** How many tokens the model can be given. */
  roomTokens: number;
  /** How often the model is asked, if it fails. Unset by 0.1.0, which left that to Temporal. */
  attempts?: number;
}

/** A piece of a reply that is still being written. Each text starts at its offset in the whole. */
export interface Frame extends Pick<ModelTask, "turn" | "step" | "round"> {
  at: number;
  attempt: number;
  text: [offset: number, text: string];
  reasoning: [offset: number, text: string];
}

/** A rough count of all that was written up to the end of a frame. */
export function writtenTokens({ text, reasoning }: Frame): number {
  return Math.ceil((text[0] + text[1].length + reasoning[0] + reasoning[1].length) / BYTES_PER_TOKEN);
}
