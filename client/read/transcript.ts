import { ConversationError } from "../../core/base/errors.ts";
import type { Entry } from "../../core/journal/entries.ts";
import { isReplaced, rangeOf, withRange } from "../../core/rewind/line.ts";
import { type Cursor, type DurableEvent, eventsOf, formatCursor, startsTurn } from "../../core/views/events.ts";
import type { ReplacedRange } from "../../core/wire/rewind.ts";
import { invalidInput } from "../connection/input.ts";
import type { Link } from "../connection/link.ts";
import { withTimeout } from "../connection/rpc.ts";
import { type Gap, type Page, readPage } from "./journal.ts";

interface Reading {
  /** Only the events that come before this one. */
  before: Cursor | undefined;
  all: boolean;
}

/** The first guess at a turn's length, when reading backwards. */
const ENTRIES_PER_TURN = 6;

/** The durable events so far, or the first `limit` after a cursor. */
export async function readTranscript(
  link: Link,
  { cursor, limit, before, all }: Reading & { cursor: Cursor | undefined; limit: number },
): Promise<DurableEvent[]> {
  const events: DurableEvent[] = [];
  for await (const entry of lineAfter(link, { after: seqBefore(cursor), until: before?.seq, cursor, before, all })) {
    events.push(...durableEvents(entry, cursor, before));
    if (events.length >= limit) break;
  }
  return events.slice(0, limit);
}

/** The events of the last `turns` turns. It reads backwards, so the turns before those cost nothing. */
export async function readLastTurns(
  link: Link,
  { turns, before, all }: Reading & { turns: number },
): Promise<DurableEvent[]> {
  const head = await headOf(link);
  if (before && before.seq > head) throw cursorAhead(link);
  let events: DurableEvent[] = [];
  for (let [until, size] = [before?.seq ?? head, turns * ENTRIES_PER_TURN]; until > 0; size *= 2) {
    const after = Math.max(0, until - size);
    const earlier: DurableEvent[] = [];
    for await (const entry of lineAfter(link, { after, until, before, all }))
      earlier.push(...durableEvents(entry, undefined, before));
    events = [...earlier, ...events];
    const first = events.filter(startsTurn).at(-turns);
    if (first) return events.slice(events.indexOf(first));
    until = after;
  }
  return events;
}

async function headOf(link: Link): Promise<number> {
  const pastTheEnd = { after: Number.MAX_SAFE_INTEGER };
  return (await withTimeout(link.session, (signal) => link.query("journal", pastTheEnd, { signal }))).head;
}

/** The entries that are on the current line, or with `all` every one. The reader has those up to `cursor`. */
async function* lineAfter(
  link: Link,
  { after, until = Infinity, cursor, before, all }: Reading & { after: number; until?: number; cursor?: Cursor },
): AsyncGenerator<Entry | Gap> {
  let ranges: ReplacedRange[] | undefined;
  for await (const page of pagesAfter(link, after)) {
    ranges ??= all ? [] : await replacedRanges(link, page, after);
    for (const entry of page.entries) {
      if (entry.seq > until) return;
      checkNotReset(link, entry, cursor);
      checkNotReset(link, entry, before);
      // Whoever has read up to the cursor must hear of each edit to what they have, even one that was replaced in turn.
      const isNews = entry.type === "gap" || (entry.type === "rewind" && entry.from <= (cursor?.seq ?? 0));
      if (isNews || !isReplaced(entry, ranges)) yield entry;
    }
  }
}

async function replacedRanges(link: Link, { replaced }: Page, after: number): Promise<ReplacedRange[]> {
  const { ranges = [], listedFrom = 0 } = replaced ?? {};
  let older: ReplacedRange[] = [];
  for await (const entry of after < listedFrom ? entriesAfter(link, after) : []) {
    if (entry.seq >= listedFrom) break;
    if (entry.type === "rewind") older = withRange(older, rangeOf(entry));
  }
  return [...older, ...ranges];
}

/** The entries that there are now. */
export async function* entriesAfter(link: Link, after: number): AsyncGenerator<Entry | Gap> {
  for await (const { entries } of pagesAfter(link, after)) yield* entries;
}

/** Each page has the client's timeout to itself. */
export async function* pagesAfter(link: Link, after: number): AsyncGenerator<Page> {
  for (let [seq, end] = [after, Infinity]; seq < end; ) {
    const page = await withTimeout(link.session, (signal) => readPage(link, seq, signal));
    if (after > 0 && after >= page.head) throw cursorAhead(link);
    yield page;
    end = Math.min(end, page.head);
    seq = page.entries.at(-1)?.seq ?? end;
  }
}

/** A cursor may point into the middle of an entry's events, so that entry is read again. */
export function seqBefore(cursor: Cursor | undefined): number {
  return Math.max(0, (cursor?.seq ?? 0) - 1);
}

export function durableEvents(entry: Entry | Gap, cursor: Cursor | undefined, before?: Cursor): DurableEvent[] {
  const events = entry.type === "gap" ? [gapEvent(entry)] : eventsOf(entry);
  const from = entry.seq === cursor?.seq ? cursor.index + 1 : 0;
  return events.slice(from, entry.seq === before?.seq ? before.index : undefined);
}

/** Throws if the cursor names this entry's place, and was made for another entry. */
export function checkNotReset(link: Link, entry: Entry | Gap, cursor: Cursor | undefined): void {
  if (entry.type === "gap" || entry.seq !== cursor?.seq) return;
  if (cursor.hash && !entry.hash.startsWith(cursor.hash)) throw wasReset(link);
}

export function wasReset({ workflowId }: Link): ConversationError {
  const fix = "Drop them, and follow again with no cursor.";
  return new ConversationError("reset", `An operator reset ${workflowId}, which took back some of its events. ${fix}`);
}

export function cursorAhead({ workflowId }: Link): Error {
  return invalidInput(
    `That cursor is past the end of ${workflowId}. It is another conversation's, or from before a reset.`,
  );
}

function gapEvent({ seq, entries }: Gap): DurableEvent {
  return { type: "gap", entries, turn: "", cursor: formatCursor({ seq, index: 0 }), at: new Date().toISOString() };
}
