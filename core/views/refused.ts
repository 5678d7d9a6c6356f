import { type Entry, entriesOf, type Suspect } from "../journal/entries.ts";

/** The entries that later requests leave out, since what a provider refused once would fail every later turn. */
export interface Refused {
  /** Entries of turns that a guardrail blocked. Their calls are still sent, without arguments or results. */
  blocked: ReadonlySet<Entry>;
  /** Messages and results that no reply followed, when the turn after theirs was refused too. */
  unread: ReadonlySet<Entry>;
  /** Entries whose attachments are left out. */
  files: ReadonlySet<Entry>;
}

/** A provider does not say which part it refused, so each refusal in a row leaves out more of the possible causes. */
export function refusedIn(context: readonly Entry[]): Refused {
  const ends = entriesOf(context, "turn_end");
  const retries = entriesOf(context, "turn_retry");
  const turns = new Set(ends.filter(({ error }) => error?.reason === "blocked").map(({ turn }) => turn));
  const blocked = new Set(context.filter(({ turn }) => turns.has(turn)));
  const [unread, files] = [new Set<Entry>(), new Set(blocked)];
  let [sinceReply, inARow] = [0, 0];

  // A retry asks for the same request again, such as after a fix of the config.
  const wasRetried = (entry: Entry): boolean => retries.some(({ turn, seq }) => turn === entry.turn && seq > entry.seq);

  for (const [index, entry] of context.entries()) {
    if (entry.type === "reply" && entry.stop !== "blocked") [sinceReply, inARow] = [index + 1, 0];
    if (entry.type === "warning" && entry.leavesOut && !wasRetried(entry)) {
      const [from, leftOut] = entry.leavesOut === "unread" ? [sinceReply, unread] : [0, files];
      for (const each of context.slice(from, index)) if (each.turn !== entry.turn) leftOut.add(each);
    }
    if (entry.type !== "turn_end" || !(entry.error?.rejected || blocked.has(entry)) || wasRetried(entry)) continue;
    inARow += 1;
    const before = context.slice(0, index);
    const own = before.filter(({ turn }) => turn === entry.turn);
    const fresh = before.slice(sinceReply);
    // With no new file to blame, the cause may be one that only an earlier model or policy took.
    const hasFiles = own.some((each) => "attachments" in each && each.attachments?.length);
    const blamesOldFiles = inARow > 1 && !hasFiles && !blocked.has(entry);
    for (const each of blamesOldFiles ? before : [...own, ...fresh]) files.add(each);
    if (inARow > 1) for (const each of fresh) unread.add(each);
  }
  return { blocked, unread, files };
}

/** What a refused turn should leave out before it asks again, if an earlier turn since the last reply was refused too. */
export function nextSuspect(context: readonly Entry[], turn: string): Suspect | undefined {
  const fresh = context.slice(context.findLastIndex((entry) => entry.type === "reply" && entry.stop !== "blocked") + 1);
  const isEarlier = (entry: Entry): boolean => entry.turn !== turn;
  if (!entriesOf(fresh, "turn_end").some((end) => isEarlier(end) && end.error?.rejected)) return undefined;
  const { unread, files } = refusedIn(context);
  const isSaid = (entry: Entry): boolean =>
    entry.type === "message" ? entry.role !== "withdrawn" : ["outcome", "result", "late_outcome"].includes(entry.type);
  if (fresh.some((entry) => isEarlier(entry) && isSaid(entry) && !unread.has(entry))) return "unread";
  const sendsFiles = (entry: Entry): boolean =>
    "attachments" in entry && !!entry.attachments?.length && !files.has(entry);
  // A new file is the likelier cause.
  const senders = context.filter(sendsFiles);
  return senders.length > 0 && senders.every(isEarlier) ? "files" : undefined;
}
