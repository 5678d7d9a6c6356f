import { isUtf8 } from "node:buffer";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { ConfigError } from "../core/base/errors.ts";

/** A user's file as text. One with bytes that are no text is refused, since it would be misread. */
export function decodeText(bytes: Uint8Array, file: string): string {
  const text = legacyHookDecode(bytes);
  // Valid UTF-8 may hold the replacement character in its own right.
  const damage = text.search(isUtf8(bytes) ? /\0/ : /[\0\ufffd]/);
  if (damage < 0) return text;
  const line = text.slice(0, damage).split(/\r\n?|\n/).length;
  throw new ConfigError(`${file}:${line}: this is not UTF-8 text. Save the file as UTF-8.`);
}
