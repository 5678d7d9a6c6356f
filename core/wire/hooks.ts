import type { SealedToken } from "../base/actor.ts";
import type { Json } from "../base/json.ts";
import type { HookName } from "../define/hooks.ts";
import type { Actor } from "../define/tool.ts";
import type { Position } from "../journal/entries.ts";
import type { Outcome } from "../journal/outcome.ts";
import type { ToolSpec } from "../journal/spec.ts";
import type { TurnFailure } from "../journal/turn-error.ts";
import type { Tagged } from "./telemetry.ts";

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
