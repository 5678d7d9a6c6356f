import { readFile } from "node:fs/promises";
import { ConfigError } from "../../core/errors.ts";
import { causeOf } from "../../core/text.ts";

/** A file in UTF-8, or in UTF-16 with its mark, with every line ending made a newline. */
export async function readText(file: string): Promise<string> {
  const bytes = await readFile(file).catch((error: NodeJS.ErrnoException) => {
    const known = { ENOENT: "There is no such file. Check the path.", EISDIR: "It is a folder. Name the files in it." };
    throw new ConfigError(`${file}: ${known[error.code as keyof typeof known] ?? causeOf(error)}`);
  });
  const encoding = bytes[0] === 0xff ? "utf-16le" : bytes[0] === 0xfe ? "utf-16be" : "utf-8";
  const lines = (text: string): string => text.replace(/\r\n?/g, "\n");
  try {
    const text = new TextDecoder(encoding, { fatal: true }).decode(bytes);
    if (!text.includes("\0")) return lines(text);
  } catch {
    // The line is found below.
  }
  const [readable = ""] = lines(new TextDecoder(encoding).decode(bytes)).split(/[\0\ufffd]/);
  throw new ConfigError(`${file}:${readable.split("\n").length}: this is not UTF-8 text. Save the file as UTF-8.`);
}
