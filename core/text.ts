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
