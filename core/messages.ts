import type { StoredAttachment } from "./attachment.ts";
import { formatTime } from "./clock.ts";
import { type Call, callsOf, type Entry, type EntryOf, entriesOf, lastOf } from "./journal.ts";
import { isJsonObject, type Json } from "./json.ts";
import type { CallPart, FilePart, PromptMessage, ResultPart, TextPart } from "./model.ts";
import type { Outcome } from "./outcome.ts";

type UserPart = ResultPart | TextPart | FilePart;

/** The files that a request has room for. Any other attachment is mentioned by name. */
export type Files = ReadonlyMap<StoredAttachment, FilePart>;

/** What the model reads of a context. Whatever the entries hold, the result keeps the rules that Prompt states. */
export function messagesOf(context: readonly Entry[], files: Files): PromptMessage[] {
  const outcomes = new Map(entriesOf(context, "outcome").map((outcome) => [outcome.callId, outcome]));
  const blocked = blockedTurns(context);
  const messages: PromptMessage[] = [];
  let parts: UserPart[] = earlierContext(lastOf(context, "compaction"));

  const closeUserMessage = (): void => {
    messages.push({ role: "user", parts: parts.length > 0 ? parts : [aside("Go on.")] });
  };

  for (const entry of context) {
    const isBlocked = blocked.has(entry.turn);
    if (entry.type !== "reply") {
      parts.push(...userParts(entry, files, isBlocked));
      continue;
    }
    const said = entry.parts.filter((part) => part.type === "call" || !isBlocked);
    if (said.every((part) => part.type === "reasoning")) continue;
    closeUserMessage();
    messages.push({
      role: "assistant",
      model: entry.model,
      parts: said.map((part) => (part.type === "call" ? callPart(part, outcomes.get(part.id), isBlocked) : part)),
    });
    parts = callsOf(entry).map(({ id }) => resultPart(id, outcomes.get(id), files, isBlocked));
  }
  closeUserMessage();
  return messages;
}

/** The attachments that may be sent, oldest first. Those of a turn that was refused would only be refused again. */
export function attachmentsOf(context: readonly Entry[]): StoredAttachment[] {
  const ends = entriesOf(context, "turn_end");
  const refused = new Set(ends.filter((end) => end.withdrawn || end.error?.rejected).map(({ turn }) => turn));
  const blocked = blockedTurns(context);
  return context.flatMap((entry) =>
    "attachments" in entry && !refused.has(entry.turn) && !blocked.has(entry.turn) ? (entry.attachments ?? []) : [],
  );
}

/** Sent again, a blocked turn's content would block every later turn. Only the shape of its calls stays. */
function blockedTurns(context: readonly Entry[]): Set<string> {
  const ends = entriesOf(context, "turn_end");
  return new Set(ends.filter(({ error }) => error?.reason === "blocked").map(({ turn }) => turn));
}

function earlierContext(compaction: EntryOf<"compaction"> | undefined): UserPart[] {
  if (!compaction) return [];
  const { summary, method } = compaction;
  return [
    ...(summary
      ? [aside(`A summary of the earlier part of this conversation, as a JSON string: ${JSON.stringify(summary)}`)]
      : []),
    ...(method === "window" ? [aside("Some earlier messages were left out to make room.")] : []),
  ];
}

function userParts(entry: Entry, files: Files, isBlocked: boolean): UserPart[] {
  switch (entry.type) {
    case "message":
      if (entry.role === "withdrawn") return [];
      if (isBlocked) return [aside("A message was blocked by a guardrail, and is left out.")];
      return [
        timeOf(entry, entry.sentAt),
        ...(entry.attachments ?? []).map((file) => files.get(file) ?? aside(absent(file))),
        ...(entry.text.trim() ? [{ type: "text" as const, text: entry.text }] : []),
      ];
    case "time":
      return [timeOf(entry, entry.at)];
    case "notice":
      return isBlocked ? [] : [aside(entry.text)];
    case "notes":
      if (isBlocked || !entry.text) return [];
      return [aside(`The application's current notes, as a JSON string: ${JSON.stringify(entry.text)}`)];
    case "late_outcome":
      return [
        aside(
          `The ${entry.tool} call with an unknown outcome did succeed. Its result: ${JSON.stringify(entry.result)}`,
        ),
      ];
    case "turn_end":
      return entry.error?.reason === "cancelled" && !entry.withdrawn ? [aside("The user stopped that turn.")] : [];
    default:
      return [];
  }
}

function callPart({ problem: _, input, ...call }: Call, outcome: Outcome | undefined, isBlocked: boolean): CallPart {
  return { ...call, input: (!isBlocked && [input, outcome?.input].find(isJsonObject)) || {} };
}

function resultPart(id: string, outcome: Outcome | undefined, files: Files, isBlocked: boolean): ResultPart {
  const part = { type: "result" as const, id, isError: outcome?.status !== "ok", files: [] };
  if (!outcome || isBlocked) return { ...part, content: { status: outcome?.status ?? "unknown", note: "Left out." } };
  const attachments = outcome.attachments ?? [];
  const notes = [outcome.note ?? [], attachments.filter((file) => !files.has(file)).map(absent)].flat();
  return {
    ...part,
    content: contentOf(outcome, notes.join(" ")),
    files: attachments.flatMap((file) => files.get(file) ?? []),
  };
}

function contentOf({ error, result = null }: Outcome, note: string): Json {
  if (error) return { error: error.kind, message: error.message, ...(note && { note }) };
  if (note) return { note, result };
  return result === null || (typeof result === "string" && !result.trim()) ? "(no output)" : result;
}

function absent(file: StoredAttachment): string {
  return `The attachment ${JSON.stringify(file.name)} is no longer available.`;
}

const times = new WeakMap<Entry, TextPart>();

function timeOf(entry: EntryOf<"message" | "time">, epochMs: number): TextPart {
  const part = times.get(entry) ?? aside(`Time: ${formatTime(epochMs, entry.timeZone)}`);
  times.set(entry, part);
  return part;
}

/** Outlast's own words go in brackets, in a block of their own. */
function aside(text: string): TextPart {
  return { type: "text", text: `[${text}]` };
}
