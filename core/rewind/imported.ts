import { DEFAULTS } from "../base/defaults.ts";
import { isJsonObject, jsonBytes } from "../base/json.ts";
import { callIdOf } from "../base/names.ts";
import { COUNTS, SIZES } from "../base/sizes.ts";
import { isStoredAttachment } from "../define/attachment.ts";
import type { Call, CopiedEntry, Entry } from "../journal/entries.ts";
import { failure } from "../journal/outcome.ts";
import { NO_USAGE } from "../journal/usage.ts";
import type { ImportedMessage } from "../wire/rewind.ts";

/** Stands in a reply for the model that wrote it, which an import does not know. */
export const IMPORTED_MODEL = "imported";
const LAST_TIME = 8.64e15;

/** The entries for one part of an import, which follows entry `last`. The last part ends the last turn. */
export function importedEntries(
  messages: readonly ImportedMessage[],
  { last, isLastPart }: { last: Entry | undefined; isLastPart: boolean },
): CopiedEntry[] {
  const entries: CopiedEntry[] = [];
  const head = (): number => (last?.seq ?? 0) + entries.length;
  const about = { origin: "import", at: Date.now() } as const;
  let [turn, step] = [last?.turn, last?.type === "reply" ? last.step : 0];
  const endTurn = (): void => {
    if (turn !== undefined) entries.push({ type: "turn_end", steps: step, usage: NO_USAGE, turn, ...about });
  };

  for (const message of messages) {
    if (message.role === "user") {
      endTurn();
      const { id = `imported_${head() + 1}`, text, attachments, sentAt = about.at } = message;
      [turn, step] = [id, 0];
      const { timeZone } = DEFAULTS;
      entries.push({ type: "message", role: "request", id, text, attachments, sentAt, timeZone, turn, ...about });
      continue;
    }
    const { text = "", calls = [] } = message;
    const read = head();
    const own = { turn: turn ?? "imported_0", ...about };
    const made = calls.map(
      ({ tool, input }, index): Call => ({ type: "call", id: callIdOf(read, index), tool, input }),
    );
    const parts = [...(text.trim() ? [{ type: "text" as const, text }] : []), ...made];
    [turn, step] = [own.turn, step + 1];
    entries.push({
      type: "reply",
      step,
      read,
      ms: 0,
      model: IMPORTED_MODEL,
      parts,
      stop: "end",
      usage: NO_USAGE,
      ...own,
    });
    for (const [index, { tool, result = null, error }] of calls.entries()) {
      const outcome = error === undefined ? { status: "ok" as const, result } : failure("failed", error);
      entries.push({ type: "outcome", callId: callIdOf(read, index), tool, ...outcome, ...own });
    }
  }
  if (isLastPart) endTurn();
  return entries;
}

/** Our client checks more, with better messages. This keeps any other client from wedging the conversation. */
export function isImportedMessage(value: unknown): boolean {
  if (!isJsonObject(value) || jsonBytes(value) > SIZES.message) return false;
  const { role, id = "id", text = "", attachments = [], calls = [], sentAt = 0 } = value;
  if (typeof text !== "string" || !Array.isArray(attachments) || !Array.isArray(calls)) return false;
  if (role === "assistant") return calls.length <= COUNTS.callsInReply && calls.every(isImportedCall);
  const hasId = typeof id === "string" && id.length > 0 && id.length <= COUNTS.idLength;
  const hasTime = typeof sentAt === "number" && sentAt >= 0 && sentAt <= LAST_TIME;
  return role === "user" && "text" in value && hasId && hasTime && attachments.every(isStoredAttachment);
}

function isImportedCall(value: unknown): boolean {
  if (!isJsonObject(value)) return false;
  const { tool, input, error = "" } = value;
  return typeof tool === "string" && tool !== "" && isJsonObject(input) && typeof error === "string";
}
