// Reads back through a journal: to find a message, the context that it was added to, and all that has happened since.
import { ConversationError } from "../base/errors.ts";
import { extendContext, placeOfEntry } from "../journal/context.ts";
import { type DeedContext, DeedFinder } from "../journal/deeds.ts";
import { type CopiedEntry, type Entry, type EntryOf, isScriptOutcome } from "../journal/entries.ts";
import type { Page } from "../journal/reader.ts";
import { NO_USAGE } from "../journal/usage.ts";
import type { Line, ReplacedRange, RewindPlan } from "../wire/rewind.ts";
import { isReplaced, rangeOf, withRange } from "./line.ts";

/** Gives the next entries after `after`. */
export type ReadPage = (after: number) => Promise<Page["entries"]>;

/** What going back to a message takes. `later` has what was since learnt of calls that were made before it. */
export type WayBack = Omit<RewindPlan, "restored" | "more"> & { later: Entry[] };

type UserMessage = EntryOf<"message">;

const WINDOW = { first: 128, longest: 2048 };
const REMEMBERED_PAGES = 16;

/** The kinds of entry that a model request is built from, other than the agent. */
export const COPIED: readonly Entry["type"][] = [
  ...(["message", "time", "notice", "notes", "warning", "reply", "outcome", "result", "late_outcome"] as const),
  ...(["compaction", "deeds", "handoff", "undo", "turn_retry", "turn_end"] as const),
];

/** Keeps the last pages, since going back reads one stretch several times, in windows that are smaller than a page. */
export function remembering(read: ReadPage): ReadPage {
  let pages: { after: number; entries: Page["entries"] }[] = [];
  return async (after) => {
    const known = pages.find((page) => page.after <= after && after < (page.entries.at(-1)?.seq ?? 0));
    if (known) return known.entries.filter(({ seq }) => seq > after);
    const entries = await read(after);
    pages = [...pages, { after, entries }].slice(-REMEMBERED_PAGES);
    return entries;
  };
}

/** The user's message with that id, wherever it is, or with no id the last on the current line. */
export async function findMessage(
  read: ReadPage,
  { messageId, near, head }: Pick<Line, "near" | "head"> & { messageId: string | undefined },
): Promise<UserMessage> {
  let ranges: ReplacedRange[] = [];
  for await (const entry of near === undefined ? backwards(read, head) : between(read, near, head)) {
    if (entry.type === "rewind" && !isReplaced(entry, ranges)) ranges = [rangeOf(entry)];
    if (entry.type !== "message" || entry.ours || entry.origin === "restore") continue;
    if (messageId === undefined ? entry.role !== "withdrawn" && !isReplaced(entry, ranges) : entry.id === messageId)
      return entry;
  }
  const which = messageId === undefined ? "yet" : `with the id ${JSON.stringify(messageId)}`;
  throw new ConversationError("not_found", `The conversation has no user's message ${which}.`);
}

/** Reads from a message to `head`. It rejects if the message has left the line along with an earlier one. */
export async function wayBackTo(
  read: ReadPage,
  message: UserMessage,
  { head, readTools, ...context }: Pick<Line, "head" | "readTools"> & DeedContext,
): Promise<WayBack> {
  const from = await placeOf(read, message, head);
  const finder = new DeedFinder(readTools, context);
  const later: Entry[] = [];
  let [messageId, clears, ranges] = [message.id, false, [] as ReplacedRange[]];
  let first: UserMessage | undefined;
  let agent: string | undefined;
  for await (const entry of between(read, from, head)) {
    finder.add(entry);
    if (entry.origin === "restore") continue;
    if (entry.type === "message") first ??= entry;
    if (entry.type === "handoff") agent ??= entry.from;
    if (entry.type === "message" && (entry.replaces?.from ?? entry.seq) === from) messageId = entry.id;
    if (entry.type === "rewind") ranges = withRange(ranges, rangeOf(entry));
    if (entry.type === "rewind" ? entry.clears : entry.type === "compaction" && entry.through >= from) clears = true;
    if (placeOfEntry(entry) < from) later.push(entry);
  }
  if (ranges.some((range) => range.from < from)) {
    const fix = "Name a message that transcript() still has.";
    const gone = `The message ${JSON.stringify(message.id)} was replaced along with an earlier one. ${fix}`;
    throw new ConversationError("not_found", gone);
  }
  return {
    ...{ messageId, from, to: head, clears: clears || undefined },
    joined: first?.role === "steer" ? first.turn : undefined,
    serves: first?.turn,
    agent,
    since: await lastEndBefore(read, from, first?.turn),
    deeds: finder.all,
    unclaimed: finder.forked,
    later,
  };
}

/** The context as it was before entry `from`, and then `later`. It reads no further back than that context goes. */
export async function contextBefore(
  read: ReadPage,
  { from, later }: Pick<WayBack, "from" | "later">,
): Promise<Entry[]> {
  const found: Entry[] = [];
  let [floor, pinned] = [0, [] as number[]];
  for await (const entry of backwards(read, from - 1, () => floor)) {
    found.push(entry);
    if (entry.type === "compaction" && entry.through > floor) [floor, pinned] = [entry.through, entry.keep];
    if (entry.type === "rewind" && entry.clears && entry.to > floor) [floor, pinned] = [entry.to, []];
  }
  for (const seq of pinned.toSorted((a, b) => b - a))
    for await (const entry of between(read, seq, seq)) found.push(entry);
  return [...found.reverse().reduce(extendContext, []), ...later];
}

/** A context as new entries, which cost nothing. Its last compaction goes first, and has nothing left to cut. */
export function copiesOf(context: readonly Entry[], origin: (entry: Entry) => CopiedEntry["origin"]): CopiedEntry[] {
  const isWithdrawn = (entry: Entry): boolean =>
    entry.type === "message" ? entry.role === "withdrawn" : entry.type === "turn_end" && entry.withdrawn === true;
  const others = context.filter(
    (entry) => entry.type !== "compaction" && !isWithdrawn(entry) && !isScriptOutcome(entry),
  );
  const compaction = context.filter(({ type }) => type === "compaction").slice(-1);
  return [...compaction, ...others.filter(({ type }) => COPIED.includes(type))].map((entry) => {
    const { seq: _seq, hash: _hash, ...body } = entry;
    const copy = { ...body, origin: origin(entry) } as CopiedEntry;
    if (copy.type === "compaction") return { ...copy, through: 0, keep: [] };
    if (copy.type === "message") return { ...copy, replaces: undefined };
    if (copy.type === "reply") return { ...copy, usage: NO_USAGE };
    return copy.type === "turn_end" ? { ...copy, usage: NO_USAGE, earlier: undefined } : copy;
  });
}

/** A message that replaced another stands in that one's place. A withdrawn one has the place of the next turn. */
async function placeOf(read: ReadPage, message: UserMessage, head: number): Promise<number> {
  if (message.role !== "withdrawn") return message.replaces?.from ?? message.seq;
  for await (const entry of between(read, message.seq, head)) {
    if (entry.type === "message" && entry.role === "request" && !entry.origin) return entry.replaces?.from ?? entry.seq;
  }
  return head + 1;
}

async function lastEndBefore(read: ReadPage, from: number, ownTurn: string | undefined): Promise<number> {
  for await (const entry of backwards(read, from - 1)) {
    const isEnd = entry.type === "turn_end" && !entry.withdrawn && entry.origin !== "restore";
    if (isEnd && entry.turn !== ownTurn) return entry.at;
  }
  return 0;
}

async function* between(read: ReadPage, from: number, to: number): AsyncGenerator<Entry> {
  for await (const entry of withGaps(read, from, to)) yield whole(entry);
}

/** From entry `to` down, for as long as the entries lie above `floor`. */
async function* backwards(read: ReadPage, to: number, floor = (): number => 0): AsyncGenerator<Entry> {
  for (
    let [end, size] = [to, WINDOW.first];
    end > floor();
    [end, size] = [end - size, Math.min(size * 4, WINDOW.longest)]
  ) {
    const window: Page["entries"] = [];
    for await (const entry of withGaps(read, Math.max(floor(), end - size) + 1, end)) window.push(entry);
    for (const entry of window.reverse()) if (entry.seq > floor()) yield whole(entry);
  }
}

async function* withGaps(read: ReadPage, from: number, to: number): AsyncGenerator<Page["entries"][number]> {
  for (let after = from - 1; after < to; ) {
    const page = await read(after);
    yield* page.filter((entry) => (entry.type === "gap" ? entry.seq - entry.entries < to : entry.seq <= to));
    after = page.at(-1)?.seq ?? to;
  }
}

/** Without a lost entry, the context could be wrong and an effect could go untold. */
function whole(entry: Page["entries"][number]): Entry {
  if (entry.type !== "gap") return entry;
  const fix = "If storage has it, set the workers' OUTLAST_STORAGE here too.";
  throw new ConversationError("not_found", `That part of the conversation is past Temporal's retention. ${fix}`);
}
