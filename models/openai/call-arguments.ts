import { isDeepStrictEqual } from "node:util";
import { excessInJson } from "../../core/base/input-limits.ts";
import { isJson } from "../replies.ts";

/** Joins the pieces of one call's arguments, where a server may send a piece twice, or start again from the first. */
export class Arguments {
  pieces = 0;
  #joined = "";
  #previous = "";
  /** The text since the server last seemed to start again, and the longest that it had sent before. */
  #restarted = "";
  #abandoned = "";

  add(piece: string): void {
    if (!piece || (piece === this.#previous && isJson(this.#joined))) return;
    const sent = this.#restarted;
    const startsAgain = piece.startsWith("{") && (piece.startsWith(sent) || sent.startsWith(piece));
    if (startsAgain && sent.length > this.#abandoned.length) this.#abandoned = sent;
    this.#restarted = startsAgain ? piece : sent + piece;
    this.#joined += piece;
    this.#previous = piece;
    this.pieces += 1;
  }

  /** Whether `piece` repeats all that was sent so far, and goes on from there. */
  growsInto(piece: string): boolean {
    return piece.startsWith(this.#restarted) && !isJson(this.#restarted);
  }

  /** Nothing is repaired: unless only repeats break the JSON, it stays as it came, and the call is refused. */
  get text(): string {
    const joined = withoutCopies(this.#joined);
    if (isJson(joined)) return joined;
    return this.#restarted.startsWith(this.#abandoned) && isJson(this.#restarted) ? this.#restarted : joined;
  }
}

/** Whether two texts hold the same arguments, whatever their spacing and the order of their keys. */
export function isSameJson(one: string, other: string): boolean {
  return isDeepStrictEqual(comparable(one), comparable(other));
}

/** Makes `{"n":1}` of `{"n":1}{"n":1}`, and of `{}{"n":1}`, whose `{}` held the place. Objects that differ stay. */
function withoutCopies(text: string): string {
  const objects = splitAfterObjects(text);
  const first = objects.find((each) => !isSameJson(each, "{}")) ?? "{}";
  const isRepeat = (each: string): boolean => isSameJson(each, first) || isSameJson(each, "{}");
  return objects.length > 1 && objects.every(isRepeat) ? first : text;
}

function comparable(text: string): unknown {
  const json = text.trim() || "{}";
  // Parsing rounds long numbers, so two different ids could look equal without their digits.
  return isJson(json) && !excessInJson(json) ? [JSON.parse(json), json.match(/\d{16,}/g)?.sort()] : json;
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
