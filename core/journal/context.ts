import { jsonBytes } from "../base/json.ts";
import { seqOfCallId } from "../base/names.ts";
import { mediaKind } from "../define/attachment.ts";
import { type Entry, isScriptOutcome, lastOf } from "./entries.ts";

/**
 * Adds an entry to a context: the part of a journal, in order, that a model call is built from and that a rollover
 * carries. The workflow and the workers' caches both use this, so they cannot disagree.
 */
export function extendContext(context: Entry[], entry: Entry): Entry[] {
  const kept = survivors(context, entry);
  kept.push(entry);
  return kept;
}

function survivors(context: Entry[], entry: Entry): Entry[] {
  if (entry.type === "agent") return context.filter(({ type }) => type !== "agent");
  if (entry.type === "rewind") {
    // Unless it clears, every compaction ends before the replaced message, and so holds nothing of it.
    const isEarlier = (each: Entry): boolean => each.type === "compaction" || placeOfEntry(each) < entry.from;
    return context.filter((each) => each.type === "agent" || each.seq > entry.to || (!entry.clears && isEarlier(each)));
  }
  if (entry.type === "script_cut") {
    const kept = new Set(entry.keep);
    return context.filter(({ seq }) => seq <= entry.after || kept.has(seq));
  }
  if (entry.type !== "compaction") return context;
  const isKept = (seq: number): boolean => seq > entry.through || entry.keep.includes(seq);
  return context.filter(({ type, seq }) => type === "agent" || isKept(seq));
}

/** Where an entry belongs on a conversation's line. A result that came late belongs with its call. */
export function placeOfEntry(entry: Entry): number {
  // The answer to a question stands in the middle of a step, whose other calls may end after it.
  const isOfStep = entry.type === "outcome" && !entry.fromMessage && entry.origin !== "restore";
  const isLate = isOfStep || entry.type === "result" || entry.type === "late_outcome" || entry.type === "undo";
  return Math.min(entry.seq, (isLate ? seqOfCallId(entry.callId) : undefined) ?? Infinity);
}

/** From this entry on a context lacks none, other than older agents. */
export function wholeFrom(context: readonly Entry[]): number {
  return Math.max(uncompactedFrom(context), lastOf(context, "script_cut")?.seq ?? 0);
}

/** From this entry on it lacks only older agents and the calls of scripts. */
export function uncompactedFrom(context: readonly Entry[]): number {
  return Math.max(lastOf(context, "compaction")?.through ?? 0, lastOf(context, "rewind")?.to ?? 0) + 1;
}

export interface Size {
  bytes: number;
  /** A rough count of what the model reads of it. */
  tokens: number;
}

export const BYTES_PER_TOKEN = 4;
const IMAGE_TOKENS = 1600;
// biome-ignore lint/plugin: It is a cache, and only the run that has an entry can look it up.
const sizes = new WeakMap<Entry, Size>();

export function sizeOf(entry: Entry): Size {
  let size = sizes.get(entry);
  if (!size) {
    size = { bytes: jsonBytes(entry), tokens: Math.ceil(textBytes(entry) / BYTES_PER_TOKEN + fileTokens(entry)) };
    sizes.set(entry, size);
  }
  return size;
}

export function totalSize(entries: readonly Entry[]): Size {
  const total = { bytes: 0, tokens: 0 };
  for (const entry of entries) {
    const { bytes, tokens } = sizeOf(entry);
    total.bytes += bytes;
    total.tokens += tokens;
  }
  return total;
}

/** The longest start of `entries` within `bytes`, and always at least one. */
export function pageOf(entries: readonly Entry[], bytes: number): Entry[] {
  let left = bytes;
  const overflow = entries.findIndex((entry) => {
    left -= sizeOf(entry).bytes;
    return left < 0;
  });
  return entries.slice(0, overflow < 0 ? undefined : Math.max(1, overflow));
}

function textBytes(entry: Entry): number {
  switch (entry.type) {
    case "agent": {
      const { instructions, skills = "", output, tools } = entry.spec;
      return jsonBytes([
        instructions + skills,
        output,
        tools.map(({ name, description, schema }) => [name, description, schema]),
      ]);
    }
    case "message":
      return entry.role === "withdrawn"
        ? 0
        : jsonBytes(entry.text) + 64 + (entry.schedule ? jsonBytes(entry.schedule) : 0);
    case "notice":
    case "notes":
      return jsonBytes(entry.text);
    case "handoff":
      return jsonBytes(entry.reason ?? "") + 256;
    case "reply":
      return jsonBytes(entry.parts);
    case "outcome":
    case "result":
      if (isScriptOutcome(entry)) return 0;
      return jsonBytes([entry.result, entry.error, entry.note]) + 32;
    case "late_outcome":
      return jsonBytes(entry.result);
    case "undo":
      return jsonBytes([entry.input, entry.by?.error]) + 128;
    case "compaction":
      return jsonBytes([entry.summary, entry.done]) + (entry.deeds ? jsonBytes(entry.deeds) : 0);
    case "deeds":
      return jsonBytes(entry.deeds) + 256;
    default:
      return 0;
  }
}

function fileTokens(entry: Entry): number {
  const attachments = ("attachments" in entry && entry.attachments) || [];
  return attachments.reduce((sum, { mediaType, bytes }) => {
    if (mediaKind(mediaType) === "image") return sum + IMAGE_TOKENS;
    // Most of a binary document is not text. The provider's count corrects this guess after one step.
    return sum + bytes / (mediaType.startsWith("text/") ? BYTES_PER_TOKEN : 64);
  }, 0);
}
