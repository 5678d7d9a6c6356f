import { isDeepStrictEqual } from "node:util";

/** Whether two texts hold the same arguments, whatever their spacing and the order of their keys. */
export function isSameJson(one: string, other: string): boolean {
  return isDeepStrictEqual(comparable(one), comparable(other));
}

/** Makes `{"n":1}` of `{"n":1}{"n":1}`. Objects that differ stay as they came, and the call is refused as invalid. */
export function withoutCopies(text: string): string {
  const [first = "", ...rest] = splitAfterObjects(text);
  return rest.length > 0 && rest.every((each) => isSameJson(first, each)) ? first : text;
}

export function isComplete(json: string): boolean {
  try {
    JSON.parse(json);
    return true;
  } catch {
    return false;
  }
}

function comparable(text: string): unknown {
  const json = text.trim() || "{}";
  // Parsing rounds long numbers, so two different ids could look equal without their digits.
  return isComplete(json) ? [JSON.parse(json), json.match(/\d{16,}/g)?.sort()] : json;
}

function splitAfterObjects(text: string): string[] {
  const pieces: string[] = [];
  let [start, depth, inString] = [0, 0, false];
  for (const { 0: token, index } of text.matchAll(/\\.|["{}]/gs)) {
    if (token === '"') inString = !inString;
    if (inString) continue;
    if (token === "{") depth += 1;
    if (token === "}" && --depth === 0) {
      pieces.push(text.slice(start, index + 1));
      start = index + 1;
    }
  }
  return [...pieces, text.slice(start)].filter((piece) => piece.trim());
}
