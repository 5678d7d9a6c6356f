import type { HookName } from "./hooks.ts";
import type { Position } from "./journal.ts";
import type { Json } from "./json.ts";
import type { Outcome } from "./outcome.ts";
import type { ToolSpec } from "./spec.ts";
import type { Tagged } from "./telemetry.ts";
import type { SealedToken } from "./token.ts";
import type { Actor } from "./tool.ts";
import type { TurnFailure } from "./turn-error.ts";

/** One run of a hook's function, which goes as far as the first calls that have not been made yet. */
export interface HookTask extends Tagged {
  agent: string;
  hook: HookName;
  actor: Actor;
  token?: SealedToken;
  turn: string;
  startedAt: number;
  /** Where the turn's message and answer are found. */
  at: Position;
  error?: Pick<TurnFailure, "reason" | "message">;
  made: MadeCall[];
}

export interface HookCall {
  /** As the hook wrote it. */
  name: string;
  input: Json;
  key?: string;
}

export type MadeCall = HookCall & Pick<Outcome, "status" | "result" | "error">;

/** With `outcome`, there is no tool to run. */
export type WantedCall = HookCall & ({ tool: ToolSpec } | { outcome: Outcome });

export type HookResult = { wants: WantedCall[] } | { done: true; notes?: string };
