import { isDeeperThan, type Json, jsonBytes } from "../../core/base/json.ts";
import { scriptCallIdOf } from "../../core/base/names.ts";
import { clip } from "../../core/base/text.ts";
import type { Entry, EntryOf, Position } from "../../core/journal/entries.ts";
import type { CallError } from "../../core/journal/outcome.ts";
import type { LimitsSpec, ToolSpec } from "../../core/journal/spec.ts";
import { markOf } from "../../core/wire/activities.ts";
import type { ScriptCall, ScriptEnd, ScriptResult, ScriptTask, WantedScriptCall } from "../../core/wire/script.ts";
import { readProposal } from "../../tools/arguments.ts";
import {
  type Ending,
  SCRIPT_LIMITS,
  type ScriptStart,
  type Settlement,
  type Wanted,
} from "../../tools/script/protocol.ts";
import { Sandbox } from "../../tools/script/sandbox.ts";
import { settlementOf } from "../hooks/hook-replay.ts";
import { EqualCalls } from "./equal-calls.ts";

/** The tool that a script means by a name, or why there is none. `isListed`: the agent's spec has it. */
export type Found = { spec: ToolSpec; isListed: boolean } | { error: CallError };

export interface Surroundings {
  find(name: string): Promise<Found>;
  limits: LimitsSpec;
  signal: AbortSignal;
}

const LONGEST_NAME = 200;
const DIVERGED = "The script made other calls when it was resumed, so it was stopped.";

/**
 * A script that runs over the recorded outcomes of its calls, as a hook does, until it wants calls that have not been
 * made. It gets the outcomes in the journal's order, so each race has the same winner every time.
 */
export class ScriptReplay {
  /** The last entry that it has read. */
  position: Position;
  readonly #callId: string;
  readonly #sandbox: Sandbox;
  readonly #equals = new EqualCalls();
  /** The calls that the script has made and the journal lacks, oldest first. */
  #unrecorded: WantedScriptCall[] = [];
  /** The calls that have no outcome yet, by id. */
  readonly #open = new Map<string, { index: number; mark: string }>();
  /** What the sandbox has yet to be given. */
  #due: Settlement[] = [];
  #made = 0;
  #settled = 0;
  #hasStarted = false;
  #end: Ending | undefined;

  constructor({ callId, reply }: ScriptTask, start: ScriptStart) {
    this.position = reply;
    this.#callId = callId;
    this.#sandbox = new Sandbox(start);
  }

  /** Takes the journal's next entries. */
  async read(entries: readonly Entry[], around: Surroundings): Promise<void> {
    for (const entry of entries) {
      this.position = { seq: entry.seq, hash: entry.hash };
      if (!("parentCallId" in entry) || entry.parentCallId !== this.#callId) continue;
      if (entry.type === "outcome") this.#settle(entry);
      else await this.#match(entry, around);
    }
    await this.#advance(around);
  }

  /** The next calls that fit in `room`. They are offered again until the journal has them. */
  next(room: ScriptTask["room"]): ScriptResult {
    const isIdle = this.#open.size === this.#unrecorded.length;
    const wants: WantedScriptCall[] = [];
    let left = room.bytes;
    for (const wanted of this.#unrecorded.slice(0, room.calls)) {
      left -= jsonBytes(wanted);
      if (left < 0 && !(isIdle && wants.length === 0)) break;
      wants.push(wanted);
    }
    return { wants, end: this.#end && wants.length === this.#unrecorded.length ? endOf(this.#end) : undefined };
  }

  close(): void {
    this.#sandbox.close();
  }

  async #match({ call }: EntryOf<"script_call">, around: Surroundings): Promise<void> {
    if (this.#unrecorded.length === 0) await this.#advance(around);
    const own = this.#unrecorded.shift()?.call;
    if (own?.id === call.id && markOf(own.tool, own.input) === markOf(call.tool, call.input)) return;
    if (!this.#end || !("limit" in this.#end)) this.#stop({ failed: DIVERGED, printed: "", limit: "other" });
  }

  #settle(outcome: EntryOf<"outcome">): void {
    const { callId, tool } = outcome;
    const open = this.#open.get(callId);
    this.#open.delete(callId);
    if (!open || this.#end) return;
    const { result, error } = settlementOf(tool, outcome);
    const given = error ? { ...error, message: error.message, tool } : result;
    this.#due.push({ index: open.index, isOk: !error, json: JSON.stringify(given) });
    this.#settled += 1;
    if (!error) this.#equals.succeeded(open.mark, this.#settled);
  }

  async #advance(around: Surroundings): Promise<void> {
    if (this.#end || (this.#hasStarted && this.#due.length === 0)) return;
    this.#hasStarted = true;
    const { wants, end } = await this.#sandbox.advance(this.#due.splice(0), around.signal);
    if (end) this.#stop(end);
    if (end && "limit" in end) return;
    for (const wanted of wants) this.#unrecorded.push({ ...(await this.#callOf(wanted, around)), line: wanted.line });
  }

  async #callOf(wanted: Wanted, { find, limits }: Surroundings): Promise<ScriptCall> {
    const index = this.#made++;
    const [id, tool] = [scriptCallIdOf(this.#callId, index), clip(wanted.tool, LONGEST_NAME)];
    const found = await find(tool);
    const spec = "spec" in found ? found.spec : undefined;
    const call = { type: "call", id, tool, ...readProposal(wanted, limits, spec) } as const;
    const mark = markOf(tool, call.input);
    this.#open.set(id, { index, mark });
    if ("error" in found) return { call, error: found.error };
    const unlisted = found.isListed ? undefined : { ...found.spec, description: "", schema: {} };
    return { call, tool: unlisted, ...this.#equals.made(mark, found.spec.effect, wanted.after) };
  }

  #stop(end: Ending): void {
    this.#end = end;
    if ("limit" in end) this.#unrecorded = [];
    this.close();
  }
}

function endOf(end: Ending): ScriptEnd {
  const { printed } = end;
  if ("failed" in end) {
    const message = printed ? `${end.failed}\nIt had printed:\n${printed}` : end.failed;
    return { error: { kind: end.limit === "time" ? "timeout" : "failed", message } };
  }
  const result = JSON.parse(end.returned ?? "null") as Json;
  if (isDeeperThan(SCRIPT_LIMITS.returnedDepth, result)) {
    const message = `What the script returned nests deeper than ${SCRIPT_LIMITS.returnedDepth} levels.`;
    return { error: { kind: "failed", message } };
  }
  if (!printed) return { returned: result };
  return { returned: end.returned === undefined ? printed : { result, printed } };
}
