import { readFile } from "node:fs/promises";
import { ConfigError } from "../core/base/errors.ts";
import { causeOf, clip } from "../core/base/text.ts";
import { decodeText } from "../tools/decode-text.ts";

/** Text on one line, in which whatever could steer a terminal, forge a line or break XML is spelt out. */
export function oneLine(text: string): string {
  return text
    .toWellFormed()
    .replace(/[\p{Cc}\u2028-\u202e\u2066-\u2069\ufffe\uffff]/gu, (character) =>
      character === "\n" ? "\\n" : `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
    );
}

export function quote(value: unknown, length = 200): string {
  return value === undefined ? "nothing" : clip(JSON.stringify(value), length);
}

export function plural(amount: number, noun: string): string {
  return `${amount} ${noun}${amount === 1 ? "" : "s"}`;
}

export function columns(rows: readonly (readonly string[])[]): string[] {
  const safe = rows.map((row) => row.map(oneLine));
  const width = (column: number): number => Math.max(...safe.map((row) => row[column]?.length ?? 0));
  return safe.map((row) =>
    row
      .map((cell, column) => cell.padEnd(width(column)))
      .join("   ")
      .trimEnd(),
  );
}

/** A file's text, with every line ending made a newline. */
export async function readText(file: string): Promise<string> {
  const bytes = await readFile(file).catch((error: NodeJS.ErrnoException) => {
    const known = { ENOENT: "There is no such file. Check the path.", EISDIR: "It is a folder. Name the files in it." };
    throw new ConfigError(`${file}: ${known[error.code as keyof typeof known] ?? causeOf(error)}`);
  });
  return decodeText(bytes, file).replace(/\r\n?/g, "\n");
}
