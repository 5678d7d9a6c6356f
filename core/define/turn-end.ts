import type { Json } from "../base/json.ts";
import type { CallStatus } from "../journal/outcome.ts";
import type { TurnFailure } from "../journal/turn-error.ts";
import type { Usage } from "../journal/usage.ts";
import type { Actor } from "./tool.ts";

/** How a turn ended, and what it used. A retried turn ends again, with only the calls and usage since the retry. */
export interface TurnEnd {
  /** The same for each delivery of one ending, and for no other. */
  idempotencyKey: string;
  agent: string;
  actor: Actor;
  workflowId: string;
  /** The message that started the turn. */
  messageId: string;
  /** In ISO 8601. */
  endedAt: string;
  /** The answer. With `error`, the model's last reply if there was one. */
  text: string;
  /** Unset if the turn has an answer. */
  error?: Pick<TurnFailure, "reason" | "message"> | undefined;
  /** The model's first 1,000 calls, in the order in which they ended. */
  calls: EndedCall[];
  /** It includes sub-agents, summaries and failed attempts. */
  usage: Usage;
}

export interface EndedCall {
  id: string;
  tool: string;
  /** Left out past 256 KB for all calls together, and for a call that a compaction has removed. */
  input?: Json | undefined;
  status: CallStatus;
}

export interface TurnEndContext extends TurnEnd {
  /** Counts the deliveries of this ending, from 1. */
  attempt: number;
  signal: AbortSignal;
}
