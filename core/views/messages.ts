import { isJsonObject, type Json } from "../base/json.ts";
import { formatTime } from "../base/time.ts";
import type { StoredAttachment } from "../define/attachment.ts";
import type { CallPart, FilePart, PromptMessage, ResultPart, TextPart } from "../define/model.ts";
import { deedsText, withoutValues } from "../journal/deeds.ts";
import {
  type Call,
  callsOf,
  type Entry,
  type EntryOf,
  entriesOf,
  type LateOutcome,
  lastOf,
} from "../journal/entries.ts";
import type { Outcome } from "../journal/outcome.ts";
import { briefingOf } from "../journal/schedule-memory.ts";
import { undoText } from "../journal/undo.ts";
import { type Refused, refusedIn } from "./refused.ts";

type UserPart = ResultPart | TextPart | FilePart;

/** The attachments that fit in a model request. Any other is mentioned by name. */
export type Files = ReadonlyMap<StoredAttachment, FilePart>;

/** What the model reads of a context. Whatever the entries hold, the result keeps the rules that Prompt states. */
export function messagesOf(context: readonly Entry[], files: Files, refused = refusedIn(context)): PromptMessage[] {
  const outcomes = new Map(entriesOf(context, "outcome").map((outcome) => [outcome.callId, outcome]));
  const messages: PromptMessage[] = [];
  let parts: UserPart[] = earlierContext(lastOf(context, "compaction"));

  const closeUserMessage = (): void => {
    messages.push({ role: "user", parts: parts.length > 0 ? parts : [aside("Go on.")] });
  };

  for (const entry of context) {
    const isBlocked = refused.blocked.has(entry);
    if (entry.type !== "reply") {
      parts.push(...userParts(withoutRepeat(entry, parts), files, refused));
      continue;
    }
    const isCut = entry.stop === "cut";
    // Reasoning that was cut short has no signature, and providers refuse it without one.
    const said = entry.parts.filter((part) => (isCut ? part.type === "text" : part.type === "call" || !isBlocked));
    if (said.every((part) => part.type === "reasoning")) continue;
    closeUserMessage();
    messages.push({
      role: "assistant",
      model: entry.model,
      ...(entry.fallbacks && { fallbacks: entry.fallbacks }),
      parts: said.map((part) => (part.type === "call" ? callPart(part, outcomes.get(part.id), isBlocked) : part)),
    });
    parts = callsOf(entry).map(({ id }) => resultPart(id, outcomes.get(id), files, refused));
    if (isCut) parts.push(aside("Your reply was cut off there."));
  }
  closeUserMessage();
  return messages;
}

/** The attachments that may be sent, oldest first. */
export function attachmentsOf(context: readonly Entry[]): StoredAttachment[] {
  const { files } = refusedIn(context);
  const isSent = (entry: Entry): boolean =>
    !files.has(entry) && !(entry.type === "message" && entry.role === "withdrawn");
  return context.flatMap((entry) => ("attachments" in entry && isSent(entry) ? (entry.attachments ?? []) : []));
}

/** The model has read an answer to its question already, if that is the whole of a call's result. */
function withoutRepeat(entry: Entry, parts: readonly UserPart[]): Entry {
  if (entry.type !== "message" || !entry.answers) return entry;
  const isResult = parts.some((part) => part.type === "result" && part.content === entry.text);
  return isResult ? { ...entry, text: "", answers: undefined } : entry;
}

function handoffText({ from, to, reason }: EntryOf<"handoff">, isBlocked: boolean): string {
  const why = reason && !isBlocked ? ` Its reason, as a JSON string: ${JSON.stringify(reason)}` : "";
  return `You, the agent "${to}", have taken this conversation over from "${from}". Use only the tools that you have now.${why}`;
}

function earlierContext(compaction: EntryOf<"compaction"> | undefined): UserPart[] {
  if (!compaction) return [];
  const { summary, method, done = [], deeds } = compaction;
  return [
    ...(summary
      ? [aside(`A summary of the earlier part of this conversation, as a JSON string: ${JSON.stringify(summary)}`)]
      : []),
    ...(method === "window" ? [aside("Some earlier messages were left out to make room.")] : []),
    ...(done.length > 0
      ? [aside(`Among what is left out, you made these calls. Do not repeat them: ${done.join("; ")}`)]
      : []),
    ...(deeds ? [aside(deedsText(deeds))] : []),
  ];
}

function userParts(entry: Entry, files: Files, refused: Refused): UserPart[] {
  const { blocked, unread } = refused;
  const isBlocked = blocked.has(entry);
  switch (entry.type) {
    case "message":
      if (entry.role === "withdrawn") return [];
      if (entry.ours) return [timeOf(entry, entry.sentAt), aside(entry.text)];
      if (isBlocked) return [aside("A message was blocked by a guardrail, and is left out.")];
      if (unread.has(entry))
        return [aside("A message is left out, since the provider refused the requests that held it.")];
      return [
        timeOf(entry, entry.sentAt),
        ...(entry.schedule ? briefingOf(entry.schedule).map(aside) : []),
        ...(entry.answers ? [aside(`This answers the question ${JSON.stringify(entry.answers.question)}`)] : []),
        ...(entry.attachments ?? []).map((file) => files.get(file) ?? aside(absent(file))),
        ...(entry.text.trim() ? [{ type: "text" as const, text: entry.text }] : []),
      ];
    case "handoff":
      return entry.cause === "edit" ? [] : [aside(handoffText(entry, isBlocked))];
    case "time":
      return [timeOf(entry, entry.at)];
    case "notice":
      return isBlocked ? [] : [aside(entry.text)];
    case "notes":
      if (isBlocked || !entry.text) return [];
      return [aside(`The application's current notes, as a JSON string: ${JSON.stringify(entry.text)}`)];
    case "deeds":
      return [aside(deedsText(isBlocked || unread.has(entry) ? withoutValues(entry.deeds) : entry.deeds))];
    case "result": {
      const { content, files: shown } = resultPart(entry.callId, entry, files, refused);
      const ended = `${entry.callId}, to ${entry.tool}, has ended as ${entry.status}`;
      return [aside(`The background call ${ended}. Its result, as JSON data: ${JSON.stringify(content)}`), ...shown];
    }
    case "late_outcome":
      if (entry.takenBack || entry.known) return [];
      return [
        aside(lateText(entry, unread.has(entry))),
        ...(entry.attachments ?? []).flatMap((file) => files.get(file) ?? []),
      ];
    case "undo":
      return [aside(undoText(entry, !isBlocked && !unread.has(entry)))];
    case "turn_end":
      return entry.error?.reason === "cancelled" && !entry.withdrawn ? [aside("The user stopped that turn.")] : [];
    default:
      return [];
  }
}

export function lateText({ tool, result, error, note }: LateOutcome, isLeftOut = false): string {
  const call = `The ${tool} call with an unknown outcome`;
  const shown = (value: Json): string => (isLeftOut ? "left out" : JSON.stringify(value));
  if (error) return `${call} has ended in an error: ${shown(error.message)}`;
  return `${call} did succeed. Its result: ${shown(note ? { note, result } : result)}`;
}

function callPart({ problem: _, input, ...call }: Call, outcome: Outcome | undefined, isBlocked: boolean): CallPart {
  return { ...call, input: (!isBlocked && [input, outcome?.input].find(isJsonObject)) || {} };
}

function resultPart(
  id: string,
  outcome: EntryOf<"outcome" | "result"> | undefined,
  files: Files,
  refused: Refused,
): ResultPart {
  const isError = outcome?.status !== "ok" && outcome?.status !== "running";
  const part = { type: "result" as const, id, isError, files: [] };
  if (!outcome || refused.blocked.has(outcome) || refused.unread.has(outcome))
    return { ...part, content: { status: outcome?.status ?? "unknown", note: "Left out." } };
  const attachments = outcome.attachments ?? [];
  const notes = [outcome.note ?? [], attachments.filter((file) => !files.has(file)).map(absent)].flat();
  return {
    ...part,
    content: contentOf(outcome, notes.join(" ")),
    files: attachments.flatMap((file) => files.get(file) ?? []),
  };
}

function contentOf({ error, result = null }: Outcome, note: string): Json {
  // Only a repeat has both an error and a result, which is that of the call that it repeats.
  if (error)
    return { error: error.kind, message: error.message, ...(note && { note }), ...(result !== null && { result }) };
  if (note) return { note, result };
  return result === null || (typeof result === "string" && !result.trim()) ? "(no output)" : result;
}

function absent(file: StoredAttachment): string {
  return `The attachment ${JSON.stringify(file.name)} is no longer available.`;
}

// biome-ignore lint/plugin: It is a cache, and only the run that has an entry can look it up.
const times = new WeakMap<Entry, TextPart>();

function timeOf(entry: EntryOf<"message" | "time">, epochMs: number): TextPart {
  const part = times.get(entry) ?? aside(`Time: ${formatTime(epochMs, entry.timeZone)}`);
  times.set(entry, part);
  return part;
}

/** Text that Outlast adds to a user message. It goes in brackets, in a block of its own. */
function aside(text: string): TextPart {
  return { type: "text", text: `[${text}]`, aside: true };
}
