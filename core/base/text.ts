import { jsonBytes } from "./json.ts";

/** At most `length` UTF-16 units, with an ellipsis where text was cut. Never splits a surrogate pair. */
export function clip(text: string, length: number): string {
  return text.length <= length ? text.toWellFormed() : `${head(text, length - 1)}…`;
}

/** The longest start of `text` that takes at most `bytes` as a JSON string. */
export function headWithin(text: string, bytes: number): string {
  if (text.length <= bytes && jsonBytes(text) <= bytes) return text;
  let [fits, tooLong] = [0, Math.min(text.length, bytes) + 1];
  while (tooLong - fits > 1) {
    const middle = (fits + tooLong) >> 1;
    if (jsonBytes(head(text, middle)) <= bytes) fits = middle;
    else tooLong = middle;
  }
  return head(text, fits);
}

/** One short line about anything that was thrown, with no stack trace. Never throws, never blank. */
export function causeOf(thrown: unknown, length = 500): string {
  try {
    const lines = describe(thrown, 0)
      .slice(0, 20 * length)
      .split("\n");
    const text = lines.filter((line) => !/^\s+at\s/.test(line)).join(" ");
    return clip(text.replace(/\s+/g, " ").trim(), length) || "An error with no message.";
  } catch {
    return "An error that cannot be read.";
  }
}

export function formatBytes(bytes: number): string {
  if (bytes < 1024) return `${bytes} bytes`;
  const [amount, unit] = bytes < 1024 ** 2 ? [bytes / 1024, "KB"] : [bytes / 1024 ** 2, "MB"];
  return `${Number(amount.toFixed(2))} ${unit}`;
}

function head(text: string, length: number): string {
  const splitsPair = (text.codePointAt(length - 1) ?? 0) > 0xffff;
  return text.slice(0, Math.max(0, splitsPair ? length - 1 : length)).toWellFormed();
}

function describe(thrown: unknown, depth: number): string {
  if (typeof thrown !== "object" || thrown === null) return String(thrown ?? "");
  const { message, cause, code } = thrown as { message?: unknown; cause?: unknown; code?: unknown };
  if (typeof message !== "string") return JSON.stringify(thrown);
  const own = message || String(code ?? "");
  // "fetch failed" and its kin keep the real reason in `cause`.
  const inner = cause !== undefined && depth < 2 ? describe(cause, depth + 1) : "";
  return own.includes(inner) ? own : `${own}: ${inner}`;
}

/** Control characters, and the marks that reorder text. */
const UNSEEN = /[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu;
/** What can start a link, an image, HTML, an entity or emphasis inside a line. */
const ACTIVE = /[*~<&\\@]|\]\s*[([:]|:\/\/|www\.|(?<![a-z0-9])_/i;

/** One line that Markdown shows literally. Harmless text gets no backticks, since Temporal's timeline shows them. */
export function inertLine(text: string): string {
  const line = flat(text).replaceAll("`", "'");
  return /^[a-z"]/i.test(line) && !ACTIVE.test(line) ? line : codeSpan(line);
}

/** A Markdown code span with more backticks than any run in the text, so the text cannot close it. */
export function codeSpan(text: string): string {
  const line = flat(text);
  const longest = (line.match(/`+/g) ?? []).reduce((most, { length }) => Math.max(most, length), 0);
  const [ticks, pad] = ["`".repeat(longest + 1), longest > 0 || !line ? " " : ""];
  return `${ticks}${pad}${line}${pad}${ticks}`;
}

function flat(text: string): string {
  return text.replace(/\s+/g, " ").replace(UNSEEN, "").trim();
}
