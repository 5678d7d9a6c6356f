import { type Json, type JsonObject, jsonBytes } from "../../core/base/json.ts";
import { headWithin } from "../../core/base/text.ts";

/** Any value can be cut to this many bytes, if only to a marker. */
const SMALLEST = 56;
/** Deeper values count as too large, which keeps the recursion here and in `JSON.stringify` off the stack's end. */
const DEEPEST = 128;

let graphemes: Intl.Segmenter | undefined;

interface Field {
  key: string;
  value: Json;
  /** The key with its colon and comma. */
  overhead: number;
  size: number;
}

/** Cuts `json` to at most `maxBytes` (256 or more), and says in place what was left out. What fits is not copied. */
export function cutJson(json: Json, maxBytes: number): { json: Json; cut: boolean } {
  if (sizeWithin(json, maxBytes, 0) <= maxBytes) return { json, cut: false };
  return { json: cut(json, Math.floor(maxBytes), 0), cut: true };
}

function cut(json: Json, budget: number, depth: number): Json {
  if (typeof json === "string") return cutText(json, budget);
  if (typeof json !== "object" || json === null) return json;
  if (depth >= DEEPEST) return "[nested too deeply]";
  return Array.isArray(json) ? cutItems(json, budget, depth + 1) : cutFields(json, budget, depth + 1);
}

function cutText(text: string, budget: number): string {
  const marker = (count: number): string => `…${leftOut(count, "character")}`;
  const head = headWithin(text, budget - jsonBytes(marker(text.length)) + 2);
  graphemes ??= new Intl.Segmenter("en", { granularity: "grapheme" });
  // A single grapheme that is longer than the budget is split, or nothing would be left.
  const end = graphemes.segment(text.slice(0, head.length + 2)).containing(head.length)?.index || head.length;
  let count = 0;
  for (let i = end; i < text.length; i += (text.codePointAt(i) ?? 0) > 0xffff ? 2 : 1) count++;
  return head.slice(0, end) + marker(count);
}

function cutItems(items: Json[], budget: number, depth: number): Json[] {
  const kept: Json[] = [];
  let left = budget - 2;
  for (const item of items) {
    const after = items.length - kept.length - 1;
    const available = left - (after > 0 ? leftOut(after, "item").length + 3 : 0);
    const size = sizeWithin(item, available, depth);
    if (size > available) {
      // A part of an item is worth its place only where whole ones would leave much of the budget unused.
      if (available >= Math.max(SMALLEST, budget / 3)) kept.push(cut(item, available, depth));
      break;
    }
    kept.push(item);
    left -= size + 1;
  }
  return kept.length < items.length ? [...kept, leftOut(items.length - kept.length, "item")] : kept;
}

function cutFields(object: JsonObject, budget: number, depth: number): JsonObject {
  const all = Object.keys(object).map((key): Field => {
    const value = object[key] as Json;
    return { key, value, overhead: sizeWithin(key, budget, depth) + 2, size: sizeWithin(value, budget, depth) };
  });
  const keepsAll = all.reduce((sum, field) => sum + costOf(field, SMALLEST), 1) <= budget;
  const available = budget - 1 - (keepsAll ? 0 : jsonBytes(keysLeftOut(object, all.length)) - 1);
  const kept = keepsAll ? all : leading(all, available);

  // Smallest first, each with an equal share of what is left: small fields stay whole, and large ones split the rest.
  let left = kept.reduce((sum, field) => sum - field.overhead, available);
  for (const [index, field] of kept.toSorted((a, b) => (a.size === b.size ? 0 : a.size - b.size)).entries()) {
    const share = Math.floor(left / (kept.length - index));
    if (field.size > Math.max(share, SMALLEST)) {
      field.value = cut(field.value, share, depth);
      field.size = jsonBytes(field.value);
    }
    left -= field.size;
  }
  const fields = kept.map(({ key, value }): [string, Json] => [key, value]);
  if (kept.length < all.length) fields.push(keysLeftOut(object, all.length - kept.length));
  return Object.fromEntries(fields);
}

/** Picks the first fields that fit. When an object has too many keys, a few whole fields say more than many stubs. */
function leading(fields: Field[], budget: number): Field[] {
  const share = Math.max(SMALLEST, Math.floor(budget / 4));
  let left = budget;
  return fields.filter((field) => {
    const cost = costOf(field, share);
    if (cost > left) return false;
    left -= cost;
    return true;
  });
}

function costOf({ overhead, size }: Field, share: number): number {
  return overhead + Math.min(size, share);
}

/** The exact size if it is at most `limit`, and some larger number if not. It stops reading at the limit. */
function sizeWithin(json: Json, limit: number, depth: number): number {
  if (typeof json === "string") return json.length > limit ? Infinity : Buffer.byteLength(JSON.stringify(json));
  if (typeof json !== "object" || json === null) return JSON.stringify(json).length;
  if (depth >= DEEPEST) return Infinity;
  let size = 1;
  for (const item of Array.isArray(json) ? json : Object.keys(json)) {
    size += sizeWithin(item, limit - size, depth + 1) + 1;
    if (!Array.isArray(json)) size += sizeWithin(json[item as string] as Json, limit - size, depth + 1) + 1;
    if (size > limit) return Infinity;
  }
  return Math.max(size, 2);
}

/** The marker that takes the place of what was cut. */
export function leftOut(count: number, unit: "item" | "key" | "character"): string {
  return `[${count} ${unit}${count === 1 ? "" : "s"} left out]`;
}

/** The marker for keys that were cut from an object, as a field under a key that the object does not use. */
export function keysLeftOut(object: object, count: number): [string, string] {
  let key = "…";
  for (let n = 2; Object.hasOwn(object, key); n++) key = `…${n}`;
  return [key, leftOut(count, "key")];
}
