// A journal keeps every turn. Its current line is the turns that no later message has replaced.
import { placeOfEntry } from "../journal/context.ts";
import { type Entry, entriesOf } from "../journal/entries.ts";
import type { Forked, Inheritance, ReplacedRange, RewindPlan } from "../wire/rewind.ts";

/** The ranges after one more rewind, which takes in all those that began at its place or later. */
export function withRange(ranges: readonly ReplacedRange[], { from, to, turn }: ReplacedRange): ReplacedRange[] {
  return [...ranges.filter((range) => range.from < from), { from, to, turn }];
}

export function rangeOf({ from, to, joined }: Pick<RewindPlan, "from" | "to" | "joined">): ReplacedRange {
  return { from, to, turn: joined };
}

export function isReplaced(entry: Entry, ranges: readonly ReplacedRange[]): boolean {
  const place = placeOfEntry(entry);
  const range = ranges.findLast(({ from }) => from <= place);
  return range !== undefined && place <= range.to && !(entry.type === "turn_end" && entry.turn === range.turn);
}

/** A whole journal without its replaced turns, and without the copies that an edit made for the model. */
export function currentLine(entries: readonly Entry[]): Entry[] {
  const ranges = entriesOf(entries, "rewind").map(rangeOf).reduce<ReplacedRange[]>(withRange, []);
  return entries.filter((entry) => entry.origin !== "restore" && !isReplaced(entry, ranges));
}

/** What a fork had from its source, if the turn that goes at this place is the fork's first. */
export function inheritanceAt(
  forked: Forked | undefined,
  { from, serves }: Pick<RewindPlan, "from" | "serves">,
): Inheritance | undefined {
  const isFirst = forked && (from <= forked.through || forked.message === undefined || forked.message === serves);
  return isFirst ? forked : undefined;
}
