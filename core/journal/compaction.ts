import type { Json } from "../base/json.ts";
import { clip } from "../base/text.ts";
import { refusedIn } from "../views/refused.ts";
import { type Size, sizeOf, totalSize } from "./context.ts";
import { afterUndo, endOf, fitDeeds, hasDeeds, joinDeeds, NO_DEEDS, noteBytesFor, withoutValues } from "./deeds.ts";
import {
  type Cut,
  callsOf,
  callsStartedBy,
  type Deeds,
  type Entry,
  type EntryOf,
  entriesOf,
  isScriptOutcome,
  lastOf,
} from "./entries.ts";
import { knownToolsOf } from "./found-tools.ts";
import { totalTokens } from "./usage.ts";

/** A cut leaves this share of the limit in use, so that the next one is far off. */
const KEPT_SHARE = 0.35;
/** The newest step stays if it can, since the model has not read its results yet. */
const NEWEST_STEP_SHARE = 0.8;
/** A summary's request also holds the summary before it, and names each speaker. */
const STAGE_SHARE = 0.75;
/** This bounds what the first turn after a huge import costs. */
const MOST_STAGES = 8;
const LISTED_CALLS = { count: 20, length: 120 };
const KEPT_STEERS = { count: 16, bytes: 4096 };

/** The context's size, with the provider's last count of its tokens where that is above our estimate. */
export function measure(context: readonly Entry[]): Size {
  const estimate = totalSize(context);
  const reply = lastOf(context, "reply");
  if (!reply || reply.seq < (lastOf(context, "compaction")?.seq ?? 0)) return estimate;
  const counted = totalTokens(reply.usage) + totalSize(context.slice(context.lastIndexOf(reply) + 1)).tokens;
  return { bytes: estimate.bytes, tokens: Math.max(estimate.tokens, counted) };
}

/** Where to cut so that the context fits well inside `limit`. Undefined if nothing more can go. */
export function planCut(context: readonly Entry[], limit: Size, turn: string | undefined): Cut | undefined {
  const pinned = pinnedMessages(context, turn);
  const isFixed = (entry: Entry): boolean => entry.type === "agent" || pinned.includes(entry);
  const scale = measure(context).tokens / Math.max(1, totalSize(context).tokens);
  const share = (entries: readonly Entry[]): number => {
    const { bytes, tokens } = totalSize(entries);
    return Math.max(bytes / limit.bytes, (tokens * scale) / limit.tokens);
  };
  const tail = (through: number): Entry[] => context.filter((entry) => entry.seq > through && !isFixed(entry));

  const ends = stepEnds(context);
  const free = Math.max(0, 1 - share(context.filter(isFixed)));
  const newestIsUnread = lastOf(context, "reply")?.turn === turn;
  const [beforeNewest, newest] = [ends.at(-2), ends.at(-1)];
  const keepsNewest =
    newestIsUnread && beforeNewest !== undefined && share(tail(beforeNewest)) <= free * NEWEST_STEP_SHARE;
  const last = keepsNewest ? beforeNewest : newest;
  if (last === undefined) return undefined;

  const through = firstWhere(ends, (end) => end >= last || share(tail(end)) <= free * KEPT_SHARE) ?? last;
  return { through, keep: pinned.map(({ seq }) => seq).filter((seq) => seq <= through) };
}

/** The cuts that lead up to `cut`. An import or a fork may bring far more than one request for a summary can hold. */
export function stagesOf(context: readonly Entry[], cut: Cut, limit: Size): Cut[] {
  if (!context.some(({ origin }) => origin === "import" || origin === "fork")) return [cut];
  const tokensUpTo = (end: number): number => totalSize(context.filter(({ seq }) => seq <= end)).tokens;
  const tokens = tokensUpTo(cut.through);
  const count = tokens > limit.tokens ? Math.min(MOST_STAGES, Math.ceil(tokens / (limit.tokens * STAGE_SHARE))) : 1;
  const ends = stepEnds(context).filter((end) => end < cut.through);
  const stages = Array.from({ length: count - 1 }, (_, index) =>
    firstWhere(ends, (end) => tokensUpTo(end) >= (tokens * (index + 1)) / count),
  );
  const earlier = [...new Set(stages)].filter((through) => through !== undefined);
  return [...earlier.map((through) => ({ through, keep: cut.keep.filter((seq) => seq <= through) })), cut];
}

/** A model that no longer sees its own refund would make another, and a summary cannot be trusted to mention it. */
export function effectsCut(
  context: readonly Entry[],
  { through }: Cut,
  turn: string,
  listsFailed: () => boolean = () => true,
): string[] {
  const tools = knownToolsOf(lastOf(context, "agent")?.spec);
  const cut = context.filter((entry) => entry.turn === turn && entry.seq <= through);
  const inputs = new Map(cut.flatMap(callsStartedBy).map(({ id, input }) => [id, input]));
  const lines = entriesOf(cut, "outcome").flatMap((outcome) => {
    const { seq, callId, tool, input = inputs.get(callId), status, done } = outcome;
    if (done) return done;
    // A call from before a handoff is judged by the tools of the agent that made it.
    const handoff = entriesOf(context, "handoff").find((each) => each.seq > seq);
    const hasEffect = handoff
      ? !handoff.readTools.includes(tool)
      : tools.some(({ name, effect }) => name === tool && effect !== "read");
    const end = endOf(outcome);
    const isUndone = entriesOf(context, "undo").some((each) => each.callId === callId && !each.reason);
    if (!hasEffect || !end || isUndone) return [];
    if (status === "ok" || status === "unknown" || status === "running") return `${callLine(tool, input)} (${status})`;
    return listsFailed() ? `${callLine(tool, input)} (${end.status === "done" ? "ok" : "unknown"})` : [];
  });
  const earlier = lastOf(context, "compaction");
  const carried = [...((earlier?.turn === turn && earlier.done) || [])];
  for (const { tool, input, reason } of undosOfUnseenCalls(context, through)) {
    const index = reason ? -1 : carried.findLastIndex((line) => line.startsWith(callLine(tool, input)));
    if (index >= 0) carried.splice(index, 1);
  }
  return [...carried, ...lines].slice(-LISTED_CALLS.count);
}

function callLine(tool: string, input: Json | undefined): string {
  return `${tool} ${clip(JSON.stringify(input ?? {}), LISTED_CALLS.length)}`;
}

/** The undos that a cut takes, of calls that only a list still tells of. That list must not outlast them unchanged. */
function undosOfUnseenCalls(context: readonly Entry[], through: number): EntryOf<"undo">[] {
  const seen = new Set(entriesOf(context, "outcome").map(({ callId }) => callId));
  return entriesOf(context, "undo").filter(({ seq, callId }) => seq <= through && !seen.has(callId));
}

/** The notes of replaced turns' effects that a cut takes, with those of earlier cuts. The compaction carries them on. */
export function deedsCut(context: readonly Entry[], { through }: Cut): Deeds | undefined {
  const notes = entriesOf(context, "deeds").filter(({ seq }) => seq <= through);
  const earlier = lastOf(context, "compaction")?.deeds;
  // With no arguments to go by, an undo could be taken for that of another call to its tool.
  const undos = undosOfUnseenCalls(context, through).filter(({ input }) => input !== undefined);
  if (notes.length + undos.length === 0) return earlier;
  const { blocked } = refusedIn(context);
  const cut = notes.map((note) => (blocked.has(note) ? withoutValues(note.deeds) : note.deeds));
  const standing = undos.reduce(afterUndo, joinDeeds([earlier ?? NO_DEEDS, ...cut]));
  return hasDeeds(standing) ? fitDeeds(standing, noteBytesFor(lastOf(context, "agent")?.spec)) : undefined;
}

/** The only places to cut: after a step whose calls are all answered, or after a turn. */
function stepEnds(context: readonly Entry[]): number[] {
  const ends: number[] = [];
  let open = 0;
  for (const entry of context) {
    if (entry.type === "reply") open = callsOf(entry).length;
    else if (entry.type === "outcome" && !isScriptOutcome(entry)) open -= 1;
    else if (entry.type !== "turn_end") continue;
    if (open === 0) ends.push(entry.seq);
  }
  return ends;
}

function pinnedMessages(context: readonly Entry[], turn: string | undefined): Entry[] {
  const messages = entriesOf(context, "message").filter((message) => message.turn === turn);
  const steers = messages.filter((message) => message.role === "steer" && sizeOf(message).bytes <= KEPT_STEERS.bytes);
  const notes = entriesOf(context, "notes").slice(-1);
  return [...messages.filter(({ role }) => role === "request"), ...steers.slice(-KEPT_STEERS.count), ...notes];
}

/** A binary search: once `holds` is true of an item, it must be true of all later ones. */
function firstWhere(items: readonly number[], holds: (item: number) => boolean): number | undefined {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (holds(items[middle] as number)) high = middle;
    else low = middle + 1;
  }
  return items[low];
}
