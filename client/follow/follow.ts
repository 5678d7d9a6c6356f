import { Deadline } from "../../core/base/abort.ts";
import { optionsObject } from "../../core/checks/options.ts";
import type { Entry } from "../../core/journal/entries.ts";
import type { ConversationEvent, Cursor } from "../../core/views/events.ts";
import { checkInput, cursorInput, signalInput } from "../connection/input.ts";
import { type Address, Link } from "../connection/link.ts";
import { type Gap, readPage } from "../read/journal.ts";
import { checkNotReset, cursorAhead, durableEvents, readTranscript, seqBefore } from "../read/transcript.ts";
import { Feed } from "./feed.ts";
import { View } from "./view.ts";

export interface FollowOptions {
  /** The cursor of the last event that was seen. Default: from the start. */
  after?: string | undefined;
  /** Stops following, and rejects with its reason. The conversation goes on. */
  signal?: AbortSignal | undefined;
}

/** The part of a conversation that a follower wants. */
export interface Scope {
  /** Nothing up to this entry is wanted. */
  after: number;
  /** Sees each entry once, in order. */
  admit(entry: Entry | Gap): void;
  has(turn: string): boolean;
  isOver: boolean;
}

export const EVERYTHING: Scope = { after: 0, admit() {}, has: () => true, isOver: false };

export type ScopeOf = (link: Link, from: { cursor: Cursor | undefined; signal: AbortSignal }) => Promise<Scope>;

const followInput = optionsObject({ after: cursorInput, signal: signalInput });

export async function* follow(
  address: Address,
  options: FollowOptions,
  scopeOf: ScopeOf,
): AsyncGenerator<ConversationEvent> {
  const { after: cursor, signal: given } = checkInput(followInput, options, "events");
  const lifetime = new Deadline(address.session.closing, given);
  const link = Link.acquire(address);
  let feed: Feed | undefined;
  try {
    const scope = await scopeOf(link, { cursor, signal: lifetime.signal });
    // A cursor is checked when its entry is read, and this follower would not read it.
    if (cursor?.hash && (scope.isOver || scope.after >= cursor.seq))
      await readTranscript(link, { cursor, before: cursor, limit: 1, all: true });
    if (scope.isOver) return;
    feed = Feed.join(link, Math.max(scope.after, seqBefore(cursor)));
    yield* eventsFrom(feed, { link, scope, cursor, signal: lifetime.signal });
  } finally {
    feed?.leave();
    link.release();
    lifetime.clear();
  }
}

async function* eventsFrom(
  feed: Feed,
  { link, scope, cursor, signal }: { link: Link; scope: Scope; cursor: Cursor | undefined; signal: AbortSignal },
): AsyncGenerator<ConversationEvent> {
  const view = new View({ resumed: cursor !== undefined });
  let seq = Math.max(scope.after, seqBefore(cursor));
  // The feed may be behind the process that the cursor came from, so only the workflow can say that it is wrong.
  if (cursor && cursor.seq > (feed.head ?? 0)) await checkCursor(link, cursor, signal);
  for (;;) {
    signal.throwIfAborted();
    const seen = feed.changes.count;
    const entries = feed.after(seq) ?? (await readPage(link, seq, signal)).entries;
    for (const entry of entries) {
      checkNotReset(link, entry, cursor);
      seq = entry.seq;
      scope.admit(entry);
      const live = entry.type === "gap" || entry.seq === cursor?.seq ? [] : view.before(entry);
      if (entry.type === "gap" || scope.has(entry.turn)) yield* [...live, ...durableEvents(entry, cursor)];
      if (scope.isOver) return;
    }
    if (entries.length > 0) continue;
    if (feed.failure) throw feed.failure.error;
    if (feed.ended && feed.changes.count === seen) return;
    if (seq === feed.head) yield* view.now(feed.live).filter(({ turn }) => scope.has(turn));
    await feed.changes.after(seen, signal);
  }
}

async function checkCursor(link: Link, cursor: Cursor, signal: AbortSignal): Promise<void> {
  const { head } = await link.query("journal", { after: Number.MAX_SAFE_INTEGER }, { signal });
  if (cursor.seq > head) throw cursorAhead(link);
}

/** Each entry after `after` as it is written, until the conversation ends. */
export async function* followEntries(link: Link, after: number, signal: AbortSignal): AsyncGenerator<Entry | Gap> {
  const feed = Feed.join(link, after);
  try {
    for (let seq = after; ; ) {
      const seen = feed.changes.count;
      const entries = feed.after(seq) ?? (await readPage(link, seq, signal)).entries;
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
