import type { SealedToken } from "../base/actor.ts";
import type { Json } from "../base/json.ts";
import type { Actor } from "../define/tool.ts";
import type { Call, Position } from "../journal/entries.ts";
import type { CallError } from "../journal/outcome.ts";
import type { ToolSpec } from "../journal/spec.ts";
import type { Tagged } from "./telemetry.ts";

/** One run of a script. The journal has its code and its calls' outcomes, so this stays small however many there are. */
export interface ScriptTask extends Tagged {
  agent: string;
  actor: Actor;
  token?: SealedToken;
  turn: string;
  callId: string;
  /** The reply that has the script. */
  reply: Position;
  /** Set if a repair or an approver has changed the reply's arguments. */
  input?: Json;
  /** The script is given the outcomes up to here. */
  at: Position;
  /** What its clock shows, and what its random numbers are made from. */
  now: number;
  seed: string;
  /** How many more calls may be open, and the bytes of their arguments. */
  room: { calls: number; bytes: number };
}

/** A call that a script makes. */
export interface ScriptCall {
  call: Call;
  /** Set if the agent's spec does not list the tool. */
  tool?: ToolSpec;
  /** Set if there is no tool that it may run. */
  error?: CallError;
  /** How many equal calls the script made before this one. */
  nth?: number;
  /** For an `idempotent` call: how many times another effect has followed an equal call of the script. */
  again?: number;
}

export interface WantedScriptCall extends ScriptCall {
  /** Where the code makes it. */
  line?: number | undefined;
}

/** A script returns only once all its calls have ended. It may fail at any time, and `wants` are then its last calls. */
export interface ScriptResult {
  wants: WantedScriptCall[];
  end?: ScriptEnd;
}

export type ScriptEnd = { returned: Json } | { error: CallError };
