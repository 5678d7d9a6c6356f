// The model never sees a script's calls, so it is told of them whenever it might otherwise repeat or overlook one.
import { clip } from "../../core/base/text.ts";
import type { Effect } from "../../core/define/tool.ts";
import type { Call } from "../../core/journal/entries.ts";
import type { Outcome } from "../../core/journal/outcome.ts";

const LISTED = { tools: 30, calls: 25, length: 160 };
const NOTES = { count: 10, length: 300 };

export interface Tally {
  /** How many calls to each tool ended `ok`, and how many with each kind of error. */
  counts: { tool: string; way: string; hasEffect: boolean; count: number }[];
  /** The last calls with an effect that ended `ok`, and the last that did not. */
  done: string[];
  others: string[];
  /** What the model would have read beside a call's result: that it is masked or a fallback, or had other arguments. */
  notes?: { text: string; count: number }[];
}

export function addToTally(tally: Tally, call: Call, effect: Effect, outcome: Outcome): void {
  const { error, result, note, input = call.input } = outcome;
  if (note && (!error || result !== undefined)) addNote(tally, `${call.tool}: ${clip(note, NOTES.length)}`);
  const way = error?.kind ?? "ok";
  const hasEffect = effect !== "read";
  const counted = tally.counts.find((each) => each.tool === call.tool && each.way === way);
  if (counted) counted.count += 1;
  else if (tally.counts.length < LISTED.tools) tally.counts.push({ tool: call.tool, way, hasEffect, count: 1 });
  if (!hasEffect) return;
  const line = `${call.tool} ${clip(JSON.stringify(input), LISTED.length)}`;
  const list = error ? tally.others : tally.done;
  list.push(error ? `${line} (${way})` : line);
  if (list.length > LISTED.calls) list.shift();
}

function addNote(tally: Tally, note: string): void {
  tally.notes ??= [];
  const { notes } = tally;
  const text = notes.length < NOTES.count || notes.some((each) => each.text === note) ? note : "Other notes.";
  const noted = notes.find((each) => each.text === text);
  if (noted) noted.count += 1;
  else notes.push({ text, count: 1 });
}

/** Undefined if the script returned, each of its calls with an effect ended `ok`, and no result came with a note. */
export function noteOf({ counts, done, others, notes = [] }: Tally, hasFailed: boolean): string | undefined {
  if (!hasFailed && others.length === 0 && notes.length === 0) return undefined;
  if (counts.length === 0) return "The script made no calls.";
  const listed = (what: string, lines: string[]): string | [] =>
    lines.length === 0
      ? []
      : `${what}${lines.length === LISTED.calls ? ` (the last ${lines.length})` : ""}: ${lines.join("; ")}.`;
  return [
    `The script's calls: ${countsText(counts)}.`,
    hasFailed ? listed("These took effect, so do not repeat them", done) : [],
    listed("These did not end ok", others),
    notes.map(({ text, count }) => `${count} × ${text}`),
  ]
    .flat()
    .join(" ");
}

/** Undefined if no call took effect. */
export function doneOf({ counts }: Tally): string | undefined {
  const done = counts.filter(({ hasEffect, way }) => hasEffect && way === "ok");
  return done.length > 0 ? `in a script, ${countsText(done)}` : undefined;
}

function countsText(counts: Tally["counts"]): string {
  return counts.map(({ tool, way, count }) => `${count} × ${tool} (${way})`).join(", ");
}
