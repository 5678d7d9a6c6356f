import type { Json } from "../base/json.ts";
import type { HookCallReport, LateOutcome, ModelRetry, Reply } from "../journal/entries.ts";
import type { CallStatus, Outcome } from "../journal/outcome.ts";
import type { Decision, Request } from "../journal/request.ts";
import type { TurnFailure } from "../journal/turn-error.ts";
import type { Usage } from "../journal/usage.ts";

/** One thing that happened. `seq` is its journal entry's, and `at` is in ISO 8601. */
export type Moment = MomentBody & { seq: number; turn: string; at: string };

export type MomentBody =
  | { type: "agent"; variant?: string; models: string[]; tools: number }
  | { type: "message"; role: "request" | "steer" | "withdrawn" | "outlast"; text: string; attachments: string[] }
  | StepMoment
  | ({ type: "model_retry"; retryAt: string } & ModelRetry)
  | CallMoment
  /** Without its arguments, which are the application's own business. */
  | ({ type: "hook_call" } & Omit<HookCallReport, "input">)
  | ({ type: "late_outcome" } & Pick<LateOutcome, "callId" | "tool" | "result" | "error">)
  | { type: "request"; request: Request }
  | { type: "decision"; decision: Decision }
  | { type: "notice" | "warning"; text: string }
  | { type: "compaction"; method: string }
  | { type: "turn_retry" }
  | { type: "turn_end"; steps: number; usage: Usage; time: Times; error?: TurnFailure };

export interface StepMoment extends Pick<Reply, "model" | "usage" | "stop" | "correction"> {
  type: "step";
  /** Counts across turns, from 1. */
  number: number;
  ms: number;
  attempts: number;
  /** Its model is the agent's first, and no backup. */
  primary: boolean;
  text: string;
  calls: { callId: string; tool: string; input: Json }[];
}

type Ending = Pick<Outcome, "status" | "result" | "error" | "mends" | "failures" | "attempts" | "cached" | "fallback">;

export interface CallMoment extends Ending {
  type: "call";
  callId: string;
  tool: string;
  /** The arguments that it ran with. */
  input: Json;
  /** From the model's reply to its end, less `waitedMs`. */
  ms: number;
  /** How long a request for it was open. */
  waitedMs: number;
}

/** What is left of `totalMs` went to hooks, compaction and waiting for a worker. */
export interface Times {
  totalMs: number;
  modelMs: number;
  toolMs: number;
  waitMs: number;
}

export interface Totals {
  /** Those that have ended. */
  turns: number;
  steps: number;
  calls: Partial<Record<CallStatus, number>>;
  usage: Usage;
  time: Times;
}
