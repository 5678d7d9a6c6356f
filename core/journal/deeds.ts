// The effects of turns that the model no longer sees. It is told of them, since they stand.
import { type Json, jsonBytes } from "../base/json.ts";
import { clip } from "../base/text.ts";
import { markOf } from "../wire/activities.ts";
import { callsOf, type Deed, type Deeds, type Entry, type EntryOf, type KeySource } from "./entries.ts";
import { knownToolsOf } from "./found-tools.ts";
import type { AgentSpec } from "./spec.ts";

export const NO_DEEDS: Deeds = { list: [], more: 0 };

/** In bytes: what the model is told, what a sub-agent reports, and what a fork's first turn is held to. */
export const DEED_BYTES = { note: 24 * 1024, report: 16 * 1024, inherited: 64 * 1024 } as const;
const VALUE_BYTES = 1000;
/** The note is never compacted away, so it may take this many bytes for each token of the smallest window. */
const BYTES_PER_WINDOW_TOKEN = 0.4;

/** What a finder can use beside the `read` tools, if its deeds are to be held against later calls. */
export interface DeedContext {
  firstRunId?: string;
  onceTools?: readonly string[];
  agentTools?: readonly string[];
}

type Place = Pick<Entry, "turn" | "origin"> & { tool?: string };

interface Tracked {
  turn: string;
  deeds: Deeds;
  isForked: boolean;
  /** Its tool, until a handoff has said whether that has an effect. Each agent has tools of its own. */
  unjudged?: string | undefined;
}

/** Finds the effects in a stretch of a journal. Give it the entries in order. */
export class DeedFinder {
  readonly #readTools: readonly string[];
  readonly #context: DeedContext;
  readonly #open = new Map<string, Place & { tool: string; input: Json }>();
  readonly #keys = new Map<string, KeySource>();
  readonly #calls = new Map<string, Tracked>();
  readonly #blocked = new Set<string>();

  constructor(readTools: readonly string[], context: DeedContext = {}) {
    this.#readTools = readTools;
    this.#context = context;
  }

  add(entry: Entry): void {
    const { turn, origin } = entry;
    const { firstRunId } = this.#context;
    if (origin === "restore") return;
    if (entry.type === "message" && firstRunId) this.#keys.set(turn, entry.keys ?? [firstRunId, turn]);
    else if (entry.type === "reply")
      for (const call of callsOf(entry)) this.#open.set(call.id, { ...call, turn, origin });
    else if (entry.type === "script_call") this.#openInScript(entry);
    else if (entry.type === "outcome") this.#close(entry);
    else if (entry.type === "handoff") this.#judge(entry.readTools);
    else if (entry.type === "turn_end") this.#endTurn(entry);
    else if (entry.type === "undo") this.#undo(entry);
    else if (entry.type === "result" || entry.type === "late_outcome") this.#update(entry);
    // Any other note was made from outcomes that are among these entries too.
    else if (entry.type === "deeds" && entry.origin)
      this.#calls.set(`note_${entry.seq}`, trackedOf(entry, entry.deeds));
  }

  /** A call that has no outcome yet counts as unknown. */
  get all(): Deeds {
    const open = [...this.#open.values()].map((call) =>
      this.#tracked(call, this.#deedsOf(call, { status: "unknown" })),
    );
    return this.#joined([...this.#calls.values(), ...open]);
  }

  /** Those that took place in a fork's source. */
  get forked(): Deeds {
    return this.#joined([...this.#calls.values()].filter(({ isForked }) => isForked));
  }

  /** What a guardrail has blocked once would block every later turn, so such a turn's values are left out. */
  #joined(calls: readonly Tracked[]): Deeds {
    const effects = calls.filter(({ unjudged = "" }) => !this.#readTools.includes(unjudged));
    return joinDeeds(effects.map(({ turn, deeds }) => (this.#blocked.has(turn) ? withoutValues(deeds) : deeds)));
  }

  #judge(readTools: readonly string[]): void {
    for (const [key, call] of this.#calls) {
      if (readTools.includes(call.unjudged ?? "")) this.#calls.delete(key);
      call.unjudged = undefined;
    }
  }

  /** The agent's spec may not list a script's tool, so the call itself says if it only reads. */
  #openInScript({ call, tool, turn, origin }: EntryOf<"script_call">): void {
    if (tool?.effect !== "read") this.#open.set(call.id, { ...call, turn, origin });
  }

  #close(outcome: EntryOf<"outcome">): void {
    if (outcome.parentCallId && !this.#open.has(outcome.callId)) return;
    const { callId, input = this.#open.get(callId)?.input ?? {} } = outcome;
    this.#open.delete(callId);
    this.#calls.set(
      callId,
      this.#tracked(outcome, outcome.deeds ?? this.#deedsOf({ ...outcome, input }, endOf(outcome))),
    );
  }

  /** The calls of a reply that was cut off never get an outcome, and never ran. */
  #endTurn({ turn, error }: EntryOf<"turn_end">): void {
    if (error?.reason === "blocked") this.#blocked.add(turn);
    for (const [id, call] of this.#open) if (call.turn === turn) this.#open.delete(id);
  }

  #tracked(place: Place, { list, more }: Deeds): Tracked {
    const keys = this.#keys.get(place.turn);
    const takesKeys = (deed: Deed): boolean =>
      Boolean(deed.mark) && !deed.keys && !this.#context.onceTools?.includes(deed.tool);
    return trackedOf(place, { list: list.map((deed) => (keys && takesKeys(deed) ? { ...deed, keys } : deed)), more });
  }

  #deedsOf({ tool, input, origin }: Place & { tool: string; input: Json }, end: ReturnType<typeof endOf>): Deeds {
    if (!end) return NO_DEEDS;
    const mark = origin === "import" ? undefined : markOf(tool, input);
    const unlisted = mark && this.#context.agentTools?.includes(tool) ? true : undefined;
    return { list: [{ tool, mark, input: shortened(input), unlisted, ...end }], more: 0 };
  }

  #undo(entry: EntryOf<"undo">): void {
    const call = this.#calls.get(entry.callId);
    if (call) call.deeds = afterUndo(call.deeds, entry);
  }

  #update(entry: EntryOf<"result" | "late_outcome">): void {
    const call = this.#calls.get(entry.callId);
    const [deed] = call?.deeds.list ?? [];
    if (!call || deed?.tool !== entry.tool || "takenBack" in entry) return;
    const end = endOf(entry.type === "result" ? entry : { ...entry, status: entry.error ? "error" : "ok" });
    call.deeds = end ? { list: [{ ...deed, ...end }], more: 0 } : NO_DEEDS;
  }
}

/** Takes out the deed that was undone, or marks it as unknown if its undo is. */
export function afterUndo(deeds: Deeds, { tool, input, reason }: EntryOf<"undo">): Deeds {
  if (reason && reason !== "undo_unknown") return deeds;
  const isIt = (deed: Deed): boolean =>
    deed.tool === tool && (input === undefined || deed.mark === markOf(tool, input));
  const index = deeds.list.findLastIndex(isIt);
  const left = (deed: Deed): Deed[] => (reason ? [{ ...deed, status: "unknown" }] : []);
  return { ...deeds, list: deeds.list.flatMap((deed, each) => (each === index ? left(deed) : deed)) };
}

function trackedOf({ turn, origin, tool }: Place, deeds: Deeds): Tracked {
  return { turn, deeds, isForked: origin === "fork", unjudged: tool };
}

/** Undefined if the call provably had no effect. */
export function endOf({
  status,
  error,
  result,
  unproven,
  fallback,
  sameKey,
}: Pick<EntryOf<"outcome">, "status" | "error" | "result" | "unproven" | "fallback" | "sameKey">):
  | Pick<Deed, "status" | "result" | "keys">
  | undefined {
  if (status === "unknown" || status === "running" || unproven || fallback) return { status: "unknown" };
  if (status !== "ok" && error?.kind !== "bad_result") return undefined;
  const keys = sameKey && { keys: sameKey.origin.slice(0, 2) as KeySource };
  return { status: "done", result: result === undefined ? undefined : shortened(result), ...keys };
}

function shortened(value: Json): Json {
  return jsonBytes(value) <= VALUE_BYTES ? value : { cut: clip(JSON.stringify(value), VALUE_BYTES / 2) };
}

export function joinDeeds(all: readonly Deeds[]): Deeds {
  return { list: all.flatMap(({ list }) => list), more: all.reduce((sum, { more }) => sum + more, 0) };
}

export function hasDeeds({ list, more }: Deeds): boolean {
  return list.length + more > 0;
}

export function withoutValues({ list, more }: Deeds): Deeds {
  return { list: list.map(({ input: _input, result: _result, ...deed }) => deed), more };
}

/** The calls that may or may not have taken effect. A later turn makes idempotency keys of its own for them. */
export function unsettledOf({ list }: Deeds): Deeds {
  const unknown = list.filter(({ status, unlisted }) => status === "unknown" && !unlisted);
  return { list: unknown.map((deed) => ({ ...deed, keys: undefined })), more: 0 };
}

/** Makes the list fit. From the oldest on, it drops results, then arguments, and then whole calls, which it counts. */
export function fitDeeds({ list, more }: Deeds, bytes: number): Deeds {
  let excess = jsonBytes(list) - bytes;
  const shrink = (deeds: Deed[], smaller: (deed: Deed) => Deed[]): Deed[] =>
    deeds.flatMap((deed) => {
      if (excess <= 0) return deed;
      const left = smaller(deed);
      excess -= jsonBytes([deed]) - jsonBytes(left);
      return left;
    });
  const noResults = shrink(list, (deed) => [{ ...deed, result: undefined }]);
  const noValues = shrink(noResults, (deed) => [{ ...deed, input: undefined }]);
  const kept = shrink(noValues, () => []);
  return { list: kept, more: more + list.length - kept.length };
}

export function noteBytesFor(spec: AgentSpec | undefined): number {
  const windows = spec?.models.map(({ contextWindow }) => contextWindow * BYTES_PER_WINDOW_TOKEN) ?? [];
  return Math.min(DEED_BYTES.note, ...windows);
}

export function readToolsOf(spec: AgentSpec | undefined): string[] {
  return knownToolsOf(spec).flatMap(({ name, effect }) => (effect === "read" ? name : []));
}

export function deedToolsOf(spec: AgentSpec | undefined): Required<Omit<DeedContext, "firstRunId">> {
  const tools = knownToolsOf(spec);
  return {
    onceTools: tools.flatMap(({ name, effect }) => (effect === "once" ? name : [])),
    agentTools: tools.flatMap(({ name, runs }) => (runs?.in === "agent" ? name : [])),
  };
}

export function deedsText({ list, more }: Deeds): string {
  const calls = list.map(({ tool, input, status, result }) => ({ tool, input, status, result }));
  return [
    "Some turns of this conversation were taken back, and you no longer see them.",
    'What their calls did still stands, so do not repeat it. A call that is "unknown" may have taken effect.',
    more > 0 ? `The oldest ${more} are not listed.` : [],
    `Those calls, as JSON data: ${JSON.stringify(calls)}`,
  ]
    .flat()
    .join(" ");
}
