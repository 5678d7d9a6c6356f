import { existsSync } from "node:fs";
import { appendFile, mkdir, readFile } from "node:fs/promises";
import { dirname } from "node:path";
import { getBOMEncoding } from "@exodus/bytes/encoding-lite.js";
import { ConfigError } from "../../core/base/errors.ts";
import type { ConversationExport } from "../../core/wire/export.ts";
import { readText } from "../text-file.ts";
import { recordedCase } from "./recorded-case.ts";

/**
 * Adds a conversation to a case file, as a new YAML document or a new line. What the file has is never rewritten.
 * It returns what the case cannot do as the conversation did.
 */
export async function saveCase(conversation: ConversationExport, file: string): Promise<string[]> {
  const [, lines, yaml] = /\.(?:(jsonl|ndjson)|(ya?ml))$/i.exec(file) ?? [];
  if (!lines && !yaml) throw new ConfigError(`${file}: a case is saved in a .yaml or a .jsonl file. Name one.`);
  const { written, warnings } = recordedCase(conversation);
  const [{ stringify }, { readCases }] = await Promise.all([import("yaml"), import("../cases/read.ts")]);

  const [bytes, before] = existsSync(file) ? [await readFile(file), await readText(file)] : [Buffer.of(), ""];
  const twin = /^\s*[^#\s]/m.test(before) && (await readCases([file])).find(({ name }) => name === written.name);
  if (twin) throw new ConfigError(`${twin.where} is a case of ${twin.name} already. Remove or rename it first.`);

  const added = lines
    ? `${JSON.stringify(written)}\n`
    : `${before.trim() ? "---\n" : ""}${stringify(written, { aliasDuplicateObjects: false, lineWidth: 0 })}`;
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
