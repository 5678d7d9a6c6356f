import type { Json } from "../base/json.ts";
import { isContainer } from "./branch.ts";

/** Everything that a string may have stood for without loss: a choice in another case, or JSON sent as text. */
export function meaningsOf(text: string, choices: Json[]): Json[] {
  const lower = text.toLowerCase();
  const cased = choices.filter((choice) => typeof choice === "string" && choice.toLowerCase() === lower);
  const decoded = decode(text);
  return [...new Set(cased), ...(decoded === undefined ? [] : [decoded])];
}

/** The same for `userId`, `user_id`, `user-id` and `UserID`. A leading underscore is part of a name. */
export function foldKey(key: string): string {
  return key.toLowerCase().replace(/(?<=[^_-])[_-](?=[^_-])/g, "");
}

function decode(text: string): Json | undefined {
  if (text === "true" || text === "false") return text === "true";
  if (/^-?(0|[1-9]\d*)(\.\d+)?$/.test(text)) return isExact(text) ? Number(text) : undefined;
  if (!/^\s*[[{]/.test(text)) return undefined;
  try {
    const json = JSON.parse(text) as Json;
    const numbers =
      text
        .replace(/\\./g, "")
        .replace(/"[^"]*"/g, "")
        .match(/-?\d[\d.e+-]*/gi) ?? [];
    return isContainer(json) && numbers.every(isExact) ? json : undefined;
  } catch {
    return undefined;
  }
}

/** Whether the number keeps every digit that was written. */
function isExact(text: string): boolean {
  const number = Number(text);
  if (text.length > 40 || Math.abs(number) > Number.MAX_SAFE_INTEGER) return false;
  return digitsOf(text) === digitsOf(String(number));
}

function digitsOf(text: string): string {
  return text.replace(/e.*|[-.]/gi, "").replace(/^0+|0+$/g, "");
}
