import { OutlastError } from "../base/errors.ts";
import type { Json, JsonObject } from "../base/json.ts";
import type { CallError, Outcome } from "../journal/outcome.ts";
import type { TurnFailure } from "../journal/turn-error.ts";
import type { TurnContext } from "./agent.ts";

export const HOOKS = ["beforeTurn", "afterTurn"] as const;

export type HookName = (typeof HOOKS)[number];

export const HOOK_LIMITS = {
  calls: 16,
  /** For the arguments and results of all of a hook's calls together, since each of its activities is given them. */
  bytes: 256 * 1024,
  /** What `beforeTurn` returns. */
  notesBytes: 32 * 1024,
  /** `attempts` and `timeoutMs` apply to each run of the hook's function. */
  attempts: 3,
  timeoutMs: 60_000,
} as const;

/** A hook's function runs again from its start after each `call`, and after a crash. The calls are not repeated. */
export interface HookContext extends TurnContext {
  /** The id of the message that started the turn. */
  turn: string;
  /** When the turn began, in ISO 8601. Unlike the clock, it is the same each time that the function runs. */
  startedAt: string;
  /**
   * Calls one of the agent's tools, hidden or not, as an activity of its own. An MCP tool is also `<server>/<tool>`.
   * It rejects with a CallFailedError unless the call ends `ok`.
   */
  call<Result = Json>(tool: string, input?: JsonObject, options?: HookCallOptions): Promise<Result>;
}

export interface HookCallOptions {
  /** Names a call whose arguments may differ when the hook runs again. The first run's arguments are used. */
  key?: string;
}

export interface AfterTurnContext<Output = unknown> extends HookContext {
  /** Unset if the turn failed. */
  answer?: { text: string; output: Output };
  error?: Pick<TurnFailure, "reason" | "message">;
}

/** A hook's call did not end `ok`. Its retries are spent, and with status `unknown` it may have taken effect. */
export class CallFailedError extends OutlastError {
  override name = "CallFailedError";
  readonly status: Outcome["status"];
  readonly kind: CallError["kind"];

  constructor(tool: string, status: Outcome["status"], { kind, message }: CallError) {
    super(`${tool}: ${message}`);
    this.status = status;
    this.kind = kind;
  }
}
