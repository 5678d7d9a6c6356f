import type { Entry } from "../../core/journal/entries.ts";
import { isReplaced, rangeOf, withRange } from "../../core/rewind/line.ts";
import { type Cursor, type DurableEvent, eventsOf, formatCursor } from "../../core/views/events.ts";
import type { ReplacedRange } from "../../core/wire/rewind.ts";
import { invalidInput } from "../connection/input.ts";
import type { Link } from "../connection/link.ts";
import { withTimeout } from "../connection/rpc.ts";
import { type Gap, type Page, readPage } from "./journal.ts";

/** The durable events so far, or the first `limit` after a cursor. */
export async function readTranscript(
  link: Link,
  { cursor, limit, all }: { cursor: Cursor | undefined; limit: number; all: boolean },
): Promise<DurableEvent[]> {
  const events: DurableEvent[] = [];
  let ranges: ReplacedRange[] | undefined;
  for await (const page of pagesAfter(link, seqBefore(cursor))) {
    ranges ??= all ? [] : await replacedRanges(link, page, seqBefore(cursor));
    for (const entry of page.entries) {
      // Whoever has read up to the cursor must hear of each edit to what they have, even one that was replaced in turn.
      const isNews = entry.type === "gap" || (entry.type === "rewind" && entry.from <= (cursor?.seq ?? 0));
      if (isNews || !isReplaced(entry, ranges)) events.push(...durableEvents(entry, cursor));
    }
    if (events.length >= limit) break;
  }
  return events.slice(0, limit);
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

export function durableEvents(entry: Entry | Gap, cursor: Cursor | undefined): DurableEvent[] {
  const events = entry.type === "gap" ? [gapEvent(entry)] : eventsOf(entry);
  return entry.seq === cursor?.seq ? events.slice(cursor.index + 1) : events;
}

export function cursorAhead({ workflowId }: Link): Error {
  return invalidInput(
    `That cursor is past the end of ${workflowId}. It is another conversation's, or from before a reset.`,
  );
}

function gapEvent({ seq, entries }: Gap): DurableEvent {
  return { type: "gap", entries, turn: "", cursor: formatCursor({ seq, index: 0 }), at: new Date().toISOString() };
}
