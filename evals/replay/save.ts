import { existsSync } from "node:fs";
import { appendFile, mkdir, readFile } from "node:fs/promises";
import { dirname } from "node:path";
import { getBOMEncoding } from "@exodus/bytes/encoding-lite.js";
import { ConfigError } from "../../core/base/errors.ts";
import { isJsonObject, type JsonObject } from "../../core/base/json.ts";
import { isLookUp } from "../../core/base/names.ts";
import { formatTime } from "../../core/base/time.ts";
import { type Entry, type EntryOf, entriesOf, lastOf } from "../../core/journal/entries.ts";
import { currentLine } from "../../core/rewind/line.ts";
import { answerOf } from "../../core/views/answer.ts";
import type { ConversationExport } from "../../core/wire/export.ts";
import { CASES_VERSION } from "../cases/case.ts";
import { readText } from "../text.ts";

/**
 * Adds a conversation to a case file, as a new YAML document or a new line. What the file has is never rewritten.
 * It returns what the case cannot do as the conversation did.
 */
export async function saveCase(conversation: ConversationExport, file: string): Promise<string[]> {
  const [, lines, yaml] = /\.(?:(jsonl|ndjson)|(ya?ml))$/i.exec(file) ?? [];
  if (!lines && !yaml) throw new ConfigError(`${file}: a case is saved in a .yaml or a .jsonl file. Name one.`);
  const { saved, warnings } = recordedCase(conversation);
  const [{ stringify }, { readCases }] = await Promise.all([import("yaml"), import("../cases/read.ts")]);

  const [bytes, before] = existsSync(file) ? [await readFile(file), await readText(file)] : [Buffer.of(), ""];
  const sameName = /^\s*[^#\s]/m.test(before) && (await readCases([file])).find(({ name }) => name === saved.name);
  if (sameName)
    throw new ConfigError(`${sameName.where} is a case of ${sameName.name} already. Remove or rename it first.`);

  const added = lines
    ? `${JSON.stringify(saved)}\n`
    : `${before.trim() ? "---\n" : ""}${stringify(saved, { aliasDuplicateObjects: false, lineWidth: 0 })}`;
  await mkdir(dirname(file), { recursive: true });
  await appendFile(file, encodedLike(bytes, `${/[^\n]$/.test(before) ? "\n" : ""}${added}`));
  return warnings;
}

function encodedLike(existing: Buffer, text: string): Buffer {
  const ended = existing.includes("\r") ? text.replaceAll("\n", "\r\n") : text;
  const encoding = getBOMEncoding(existing);
  if (encoding === "utf-16be") return Buffer.from(ended, "utf16le").swap16();
  return Buffer.from(ended, encoding ?? undefined);
}

interface RecordedCase {
  /** As a case file has it. */
  saved: JsonObject;
  /** What the case cannot do as the conversation did. */
  warnings: string[];
}

/** A case that sends a conversation's messages at their times, serves its results, and expects its calls. */
function recordedCase({
  workflowId,
  agent,
  actorId: id = "anonymous",
  tenant,
  entries: all,
  gaps,
}: ConversationExport): RecordedCase {
  const line = currentLine(all);
  // A case runs one agent, which lacks the tools of the next.
  const handoff = entriesOf(line, "handoff").find(({ cause }) => cause === "call");
  const entries = line.filter(
    ({ seq, type, turn }) => !handoff || seq < handoff.seq || (type === "turn_end" && turn === handoff.turn),
  );
  const turns = entriesOf(entries, "message").flatMap((message) => {
    const own = entries.filter(({ turn }) => turn === message.id);
    const isWhole = message.role === "request" && !message.ours && lastOf(own, "turn_end") && lastOf(own, "reply");
    return isWhole && message.text.trim() ? [{ message, own }] : [];
  });
  if (turns.length === 0) throw new ConfigError(`${workflowId} has no finished turn to make a case of.`);

  const sent = entriesOf(entries, "message").filter(({ role, answers }) => role !== "withdrawn" && !answers);
  const caveats = {
    "Its oldest entries have passed Temporal's retention.": gaps.some(({ onlyAgents }) => !onlyAgents),
    "Messages that steered a turn, or whose turn has no reply or no end, are left out.": sent.length > turns.length,
    "What came after its first handoff is left out.": handoff !== undefined,
    "Attachments are left out.": entries.some((entry) => "attachments" in entry && entry.attachments?.length),
    "A scheduled run's briefing is left out.": sent.some(({ schedule }) => schedule),
    "A turn failed, and the case expects its calls and an answer.": turns.some(
      ({ own }) => lastOf(own, "turn_end")?.error,
    ),
  };
  const messages = turns.map(({ message, own }) => messageOf(message, own, entries));
  return {
    saved: { version: CASES_VERSION, name: workflowId, agent, actor: tenant ? { id, tenant } : id, messages },
    warnings: Object.entries(caveats).flatMap(([warning, applies]) => (applies ? warning : [])),
  };
}

function messageOf(message: EntryOf<"message">, own: Entry[], entries: readonly Entry[]): JsonObject {
  const answer = answerOf(own);
  const calls = answer.calls.filter(({ status, tool }) => status !== "invalid" && !isLookUp(tool));
  const ends = new Map(
    [...entriesOf(own, "outcome"), ...entriesOf(entries, "result")].map((end) => [end.callId, end] as const),
  );
  // An eval runs a script, and no model writes the same code twice. So its calls are expected, and not its code.
  const scripts = new Set(calls.map(({ parentCallId }) => parentCallId));
  const results = calls
    .filter(({ id }) => !scripts.has(id))
    .map(({ id, tool, input }): JsonObject => {
      const { error, result = null } = ends.get(id) ?? {};
      // One call's result serves any arguments, so that a model which words a query otherwise can go on.
      const isOneOfMany = calls.some((other) => other.tool === tool && other.id !== id);
      return { tool, ...(isOneOfMany && { input }), ...(error ? { error: error.message } : { result }) };
    });
  const notes = lastOf(own, "notes")?.text;
  const expected = calls.map(({ id, tool, input }) =>
    !scripts.has(id) && isJsonObject(input) && Object.keys(input).length > 0 ? { tool, input } : tool,
  );
  return {
    text: message.text,
    time: formatTime(message.sentAt, message.timeZone).split(" ")[0] as string,
    ...(notes && { notes }),
    ...(results.length > 0 && { results }),
    expect: { calls: expected, ...(answer.output !== undefined && { output: answer.output as JsonObject }) },
  };
}
