import { proxySinks, type Sinks } from "@temporalio/workflow";
import { hashText } from "../core/base/hash.ts";
import { extendContext, uncompactedFrom, wholeFrom } from "../core/journal/context.ts";
import {
  type CopiedEntry,
  type Entry,
  type EntryBody,
  type EntryOf,
  lastOf,
  type Position,
} from "../core/journal/entries.ts";
import type { AgentSpec } from "../core/journal/spec.ts";
import type { ContextSink } from "../core/wire/activities.ts";
import type { Segment } from "../core/wire/conversation.ts";
import type { CarriedJournal } from "./state.ts";

const { outlastContext: sink } = proxySinks<Sinks & { outlastContext: Pick<ContextSink, keyof ContextSink> }>();

export class Journal {
  head: Position;
  context: Entry[];
  spec: AgentSpec | undefined;
  /** Where this run's own segment starts. */
  readonly from: number;
  readonly earlier: Segment[];
  /**
   * Every entry from `heldFrom` on, bar replaced agents. The carried context lets it reach back before `from`. It also
   * has what stayed in the context when scripts' calls were cut from it.
   */
  readonly held: Entry[];
  readonly heldFrom: number;
  readonly #watchers: ((entry: Entry) => void)[] = [];

  constructor({ context, head, from, earlier }: CarriedJournal) {
    this.head = head;
    this.context = context;
    this.spec = lastOf(context, "agent")?.spec;
    this.from = from;
    this.earlier = earlier;
    this.heldFrom = wholeFrom(context);
    const first = uncompactedFrom(context);
    this.held = context.filter(({ seq }) => seq >= first);
    sink.seed([...context]);
  }

  append<Type extends Entry["type"]>(turn: string, body: EntryBody & { type: Type }): EntryOf<Type> {
    const previous = this.head;
    const entry = this.#add({ ...(body as EntryBody), seq: previous.seq + 1, turn, at: Date.now() });
    if (entry.type === "agent") this.spec = entry.spec;
    sink.append(previous, entry);
    for (const watcher of this.#watchers) watcher(entry);
    return entry as EntryOf<Type>;
  }

  /** Adds entries that happened elsewhere or earlier. No watcher hears of them. */
  appendCopies(copies: readonly CopiedEntry[]): Entry[] {
    const entries = copies.map((copy) => this.#add({ ...copy, seq: this.head.seq + 1 }));
    if (entries.length > 0) sink.seed([...this.context]);
    return entries;
  }

  #add(unhashed: EntryBody & Omit<Entry, "hash" | "type">): Entry {
    const entry: Entry = { ...unhashed, hash: hashText(this.head.hash + JSON.stringify(timeless(unhashed))) };
    this.head = { seq: entry.seq, hash: entry.hash };
    this.context = extendContext(this.context, entry);
    this.held.push(entry);
    return entry;
  }

  /** `watcher` hears of each entry from now on, and must append none. */
  watch(watcher: (entry: Entry) => void): void {
    this.#watchers.push(watcher);
  }

  /** The entries after `seq`, or undefined if this run does not hold them all. */
  after(seq: number): Entry[] | undefined {
    return seq + 1 < this.heldFrom ? undefined : this.heldAfter(seq);
  }

  /** Those that it does hold. */
  heldAfter(seq: number): Entry[] {
    return this.held.slice(this.held.findLastIndex((entry) => entry.seq <= seq) + 1);
  }

  /** The ranges of entries that this run holds and the next will not: what was compacted or replaced, and each older agent. */
  leaving(): { from: number; to: number }[] {
    const kept = wholeFrom(this.context);
    const current = lastOf(this.context, "agent");
    const agents = this.held.filter((entry) => entry.type === "agent" && entry.seq >= kept && entry !== current);
    const compacted = kept > this.heldFrom ? [{ from: this.heldFrom, to: kept - 1 }] : [];
    return [...compacted, ...agents.map(({ seq }) => ({ from: seq, to: seq }))];
  }

  has({ seq, hash }: Position): boolean {
    return this.held.findLast((entry) => entry.seq === seq)?.hash === hash;
  }

  /** Whether that position is known to lie in another past. */
  contradicts({ seq, hash }: Position): boolean {
    return seq > this.head.seq || (this.held.findLast((entry) => entry.seq === seq)?.hash ?? hash) !== hash;
  }
}

/** Leaves times out of an entry's hash. A dead worker's task is run again later, and must give the same hashes. */
function timeless(entry: EntryBody & { at: number }): object {
  return {
    ...entry,
    at: undefined,
    sentAt: undefined,
    ms: undefined,
    request: entry.type === "request" ? entry.request.id : undefined,
  };
}
