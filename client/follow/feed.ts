import { setMaxListeners } from "node:events";
import { Deadline } from "../../core/base/abort.ts";
import { ConversationError } from "../../core/base/errors.ts";
import { sizeOf, totalSize } from "../../core/journal/context.ts";
import type { Entry } from "../../core/journal/entries.ts";
import type { JournalPage } from "../../core/wire/conversation.ts";
import type { Link } from "../connection/link.ts";
import { Changes } from "../connection/watcher.ts";
import { wasReset } from "../read/transcript.ts";
import { Live } from "./live.ts";

const TAIL_BYTES = 1024 * 1024;

/**
 * The one reader that all of a process's followers of a conversation share. It keeps only the journal's tail, and a
 * follower that falls behind it reads for itself, so a slow one costs no memory and holds up nobody.
 */
export class Feed {
  readonly changes = new Changes();
  readonly live: Live;
  /** The newest entry, once the journal has been read. */
  head: number | undefined;
  /** The conversation has closed, and `head` is final. */
  ended = false;
  failure: { error: unknown } | undefined;
  readonly #link: Link;
  readonly #lifetime: Deadline;
  #tail: Entry[] = [];
  /** The tail holds every entry after this one. */
  #tailAfter: number;
  #headHash: string | undefined;
  #followers = 0;

  static join(link: Link, after: number): Feed {
    if (!link.feed || link.feed.failure) link.feed = new Feed(link, after);
    link.feed.#followers += 1;
    return link.feed;
  }

  private constructor(link: Link, after: number) {
    this.#link = link;
    this.#tailAfter = after;
    this.#lifetime = new Deadline(link.session.closing);
    setMaxListeners(0, this.#lifetime.signal);
    this.live = new Live(link, this.#lifetime.signal, {
      onChange: () => this.changes.notify(),
      // The reader's next query renews the lease.
      renewLease: () => link.watcher.tasks.notify(),
    });
    this.#read(this.#lifetime.signal).catch((error: unknown) => {
      this.failure = { error };
      this.changes.notify();
    });
  }

  leave(): void {
    this.#followers -= 1;
    if (this.#followers > 0) return;
    if (this.#link.feed === this) this.#link.feed = undefined;
    this.#lifetime.abort(new Error("Nobody is following."));
    this.#lifetime.clear();
  }

  /** The entries after `seq`, or undefined if they are older than the tail and the caller must read them itself. */
  after(seq: number): Entry[] | undefined {
    if (seq < this.#tailAfter) return this.head === undefined ? [] : undefined;
    return this.#tail.slice(this.#tail.findLastIndex((entry) => entry.seq <= seq) + 1);
  }

  async #read(signal: AbortSignal): Promise<void> {
    const { watcher } = this.#link;
    for (;;) {
      const [seen, wasClosed] = [watcher.tasks.count, watcher.closed !== undefined];
      const after = this.head ?? this.#tailAfter;
      const page = await this.#link
        .query("journal", { after, hash: this.#headHash, follows: this.live.takeLease() }, { signal })
        .catch((error: unknown) => {
          // A follower may come before the first message.
          if (!(error instanceof ConversationError) || this.head !== undefined) throw error;
        });
      if (page?.wasReset) throw wasReset(this.#link);
      if (page) this.#take(page, after);
      this.ended = wasClosed;
      this.changes.notify();
      if (this.ended) return;
      await watcher.wait(watcher.tasks, seen, signal);
    }
  }

  #take(page: JournalPage, after: number): void {
    this.head = page.head;
    this.#headHash = page.headHash;
    this.live.track(this.#link.watcher.closed ? {} : page);
    if ((page.entries.at(-1)?.seq ?? after) !== page.head) {
      [this.#tail, this.#tailAfter] = [[], page.head];
      return;
    }
    // The newest page stays whole, since followers are about to read it.
    for (let bytes = totalSize(this.#tail).bytes; bytes > TAIL_BYTES; ) {
      const oldest = this.#tail.shift() as Entry;
      bytes -= sizeOf(oldest).bytes;
      this.#tailAfter = oldest.seq;
    }
    this.#tail.push(...page.entries);
  }
}
