import { jsonBytes } from "../../core/base/json.ts";
import { SIZES } from "../../core/base/sizes.ts";
import { Timeline } from "../../core/views/timeline.ts";
import { describeItem } from "../../core/views/timeline-text.ts";
import type { ConversationView } from "../state.ts";

const TEXT_LENGTH = 4000;
const EARLIER = "Earlier entries are left out, and steps may be numbered from here. `outlast inspect` shows them all.";

/** The newest of what this run holds, a line at a time, for a person to read in the Temporal UI. */
export function transcript({ journal }: ConversationView): string[] {
  const timeline = new Timeline();
  const told = (journal.after(journal.heldFrom - 1) ?? []).flatMap((entry) => {
    const item = timeline.add(entry);
    if (!item) return [];
    const { head, lines } = describeItem(item, TEXT_LENGTH);
    return [[`${item.at.slice(0, 19)}Z ${head}`, ...lines.map((line) => `    ${line}`)]];
  });
  const newest = newestWithin(told, SIZES.page - 1024, jsonBytes);
  return [...(journal.heldFrom > 1 || newest.length < told.length ? [EARLIER] : []), ...newest.flat()];
}

export function newestWithin<T>(items: readonly T[], bytes: number, sizeOf: (item: T) => number): T[] {
  let room = bytes;
  const overflow = items.findLastIndex((item) => {
    room -= sizeOf(item);
    return room < 0;
  });
  return items.slice(overflow + 1);
}
