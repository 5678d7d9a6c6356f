import type { Entry } from "../../core/journal/entries.ts";
import type { Link } from "../connection/link.ts";
import { type Gap, readPage } from "../read/journal.ts";
import { Feed } from "./feed.ts";

/** Each entry after `after` as it is written, until the conversation ends. */
export async function* followEntries(link: Link, after: number, signal: AbortSignal): AsyncGenerator<Entry | Gap> {
  const feed = Feed.join(link, after);
  try {
    for (let seq = after; ; ) {
      const seen = feed.changes.count;
      const entries = feed.after(seq) ?? (feed.head === undefined ? [] : (await readPage(link, seq, signal)).entries);
      yield* entries;
      seq = entries.at(-1)?.seq ?? seq;
      if (entries.length > 0) continue;
      if (feed.failure) throw feed.failure.error;
      if (feed.ended && feed.changes.count === seen) return;
      await feed.changes.after(seen, signal);
    }
  } finally {
    feed.leave();
  }
}
