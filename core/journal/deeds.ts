// The effects of turns that the model no longer sees. It is told of them, since they stand.
import { type Json, jsonBytes } from "../base/json.ts";
import { clip } from "../base/text.ts";
import { markOf } from "../wire/activities.ts";
import { callsOf, type Deed, type Deeds, type Entry, type EntryOf } from "./entries.ts";
import type { AgentSpec } from "./spec.ts";

export const NO_DEEDS: Deeds = { list: [], more: 0 };

/** In bytes: what the model is told, what a sub-agent reports, and what a fork's first turn is held to. */
export const DEED_BYTES = { note: 24 * 1024, report: 16 * 1024, inherited: 64 * 1024 } as const;
const VALUE_BYTES = 1000;
/** The note is never compacted away, so it may take this many bytes for each token of the smallest window. */
const BYTES_PER_WINDOW_TOKEN = 0.4;

interface Tracked {
  turn: string;
  deeds: Deeds;
  isForked: boolean;
}

/** Finds the effects in a stretch of a journal. Give it the entries in order. */
export class DeedFinder {
  readonly #readTools: readonly string[];
  readonly #inputs = new Map<string, Json>();
  readonly #calls = new Map<string, Tracked>();
  readonly #blocked = new Set<string>();

  constructor(readTools: readonly string[]) {
    this.#readTools = readTools;
  }

  add(entry: Entry): void {
    if (entry.origin === "restore") return;
    if (entry.type === "reply") for (const { id, input } of callsOf(entry)) this.#inputs.set(id, input);
    else if (entry.type === "outcome") this.#track(entry.callId, entry, entry.deeds ?? this.#deedsOf(entry));
    else if (entry.type === "result" || entry.type === "late_outcome") this.#update(entry);
    else if (entry.type === "turn_end" && entry.error?.reason === "blocked") this.#blocked.add(entry.turn);
    // Any other note was made from outcomes that are among these entries too.
    else if (entry.type === "deeds" && entry.origin) this.#track(`note_${entry.seq}`, entry, entry.deeds);
  }

  get all(): Deeds {
    return this.#joined([...this.#calls.values()]);
  }

  /** Those that took place in a fork's source. */
  get forked(): Deeds {
    return this.#joined([...this.#calls.values()].filter(({ isForked }) => isForked));
  }

  /** What a guardrail has blocked once would block every later turn, so such a turn's values are left out. */
  #joined(calls: readonly Tracked[]): Deeds {
    return joinDeeds(calls.map(({ turn, deeds }) => (this.#blocked.has(turn) ? withoutValues(deeds) : deeds)));
  }

  #track(key: string, { turn, origin }: Entry, deeds: Deeds): void {
    this.#calls.set(key, { turn, deeds, isForked: origin === "fork" });
  }

  #deedsOf(outcome: EntryOf<"outcome">): Deeds {
    const { callId, tool, origin, input = this.#inputs.get(callId) ?? {} } = outcome;
    this.#inputs.delete(callId);
    const end = this.#readTools.includes(tool) ? undefined : endOf(outcome);
    const mark = end && origin !== "import" ? markOf(tool, input) : undefined;
    return end ? { list: [{ tool, mark, input: shortened(input), ...end }], more: 0 } : NO_DEEDS;
  }

  #update(entry: EntryOf<"result" | "late_outcome">): void {
    const call = this.#calls.get(entry.callId);
    const [deed] = call?.deeds.list ?? [];
    if (!call || deed?.tool !== entry.tool || "takenBack" in entry) return;
    const end = endOf(entry.type === "result" ? entry : { ...entry, status: entry.error ? "error" : "ok" });
    call.deeds = end ? { list: [{ ...deed, ...end }], more: 0 } : NO_DEEDS;
  }
}

/** Undefined if the call provably had no effect. */
function endOf({
  status,
  error,
  result,
  unproven,
  fallback,
}: Pick<EntryOf<"outcome">, "status" | "error" | "result" | "unproven" | "fallback">):
  | Pick<Deed, "status" | "result">
  | undefined {
  if (status === "unknown" || status === "running" || unproven || fallback) return { status: "unknown" };
  if (status !== "ok" && error?.kind !== "bad_result") return undefined;
  return { status: "done", result: result === undefined ? undefined : shortened(result) };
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
  return { list: list.map(({ tool, mark, status }) => ({ tool, mark, status })), more };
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
  return spec?.tools.flatMap(({ name, effect }) => (effect === "read" ? name : [])) ?? [];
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
