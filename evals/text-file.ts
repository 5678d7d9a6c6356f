import { readFile } from "node:fs/promises";
import { ConfigError } from "../core/base/errors.ts";
import { causeOf } from "../core/base/text.ts";
import { decodeText } from "../tools/decode-text.ts";

/** A file's text, with every line ending made a newline. */
export async function readText(file: string): Promise<string> {
  const bytes = await readFile(file).catch((error: NodeJS.ErrnoException) => {
    const known = { ENOENT: "There is no such file. Check the path.", EISDIR: "It is a folder. Name the files in it." };
    throw new ConfigError(`${file}: ${known[error.code as keyof typeof known] ?? causeOf(error)}`);
  });
  return decodeText(bytes, file).replace(/\r\n?/g, "\n");
}
