import { types } from "node:util";
import type { Json } from "../../core/base/json.ts";
import { causeOf, clip, formatBytes } from "../../core/base/text.ts";
import { type Attachment, isAttachment } from "../../core/define/attachment.ts";
import { keysLeftOut, leftOut } from "./cut.ts";

const DEEPEST = 64;
/** Roughly the length of the JSON text. It keeps a result far from the longest string that Node.js can make. */
const MOST_CHARACTERS = 48 * 1024 * 1024;
/** Each object is charged this much more, so that getters that make up objects without end are stopped soon. */
const OBJECT_COST = 32;
/** How many values are copied from objects that were seen before. A small graph can be an enormous tree. */
const MOST_REPEATS = 250_000;
const OPAQUE = /^(Promise|Weak\w+|\w*Generator|[\w ]*Iterator|\w+Stream|Response|Request|Blob|File)$/;

interface Walk {
  attachments: Map<Attachment, string>;
  ancestors: Set<object>;
  seen: Set<object>;
  charsLeft: number;
  repeats: number;
  inRepeat: boolean;
}

/** Turns whatever a tool returned into plain JSON, and pulls its attachments out. Never throws. */
export function toJson(value: unknown): { json: Json; attachments: Attachment[] } {
  const walk: Walk = {
    attachments: new Map(),
    ancestors: new Set(),
    seen: new Set(),
    charsLeft: MOST_CHARACTERS,
    repeats: 0,
    inRepeat: false,
  };
  const json = read([value], 0, walk) ?? null;
  return { json, attachments: [...walk.attachments.keys()] };
}

function read(holder: object, key: string | number, walk: Walk): Json | undefined {
  walk.charsLeft -= 4;
  if (walk.inRepeat) walk.repeats++;
  try {
    const json = convert((holder as Record<string | number, unknown>)[key], walk);
    if (typeof json === "string") walk.charsLeft -= json.length;
    return json;
  } catch (error) {
    walk.charsLeft -= 1024;
    return `[unreadable: ${causeOf(error, 100)}]`;
  }
}

function convert(value: unknown, walk: Walk): Json | undefined {
  switch (typeof value) {
    case "string":
      return fitText(value, walk);
    case "number":
      return Number.isFinite(value) ? value || 0 : String(value);
    case "bigint":
    case "symbol":
      return fitText(value.toString(), walk);
    case "function":
      return "[function]";
    case "object":
      return value === null ? null : enter(value, walk);
    default:
      return value as boolean | undefined;
  }
}

function enter(value: object, walk: Walk): Json | undefined {
  if (isAttachment(value)) return pullOut(value, walk);
  if (walk.ancestors.has(value)) return "[circular]";
  if (walk.ancestors.size >= DEEPEST) return "[nested too deeply]";
  const wasInRepeat = walk.inRepeat;
  const isRepeat = walk.seen.has(value);
  if (isRepeat && walk.repeats > MOST_REPEATS) return "[repeated]";
  walk.charsLeft -= OBJECT_COST;
  walk.seen.add(value);
  walk.ancestors.add(value);
  walk.inRepeat ||= isRepeat;
  try {
    return convertObject(value, walk);
  } finally {
    walk.ancestors.delete(value);
    walk.inRepeat = wasInRepeat;
  }
}

function convertObject(value: object, walk: Walk): Json | undefined {
  const prototype: unknown = Object.getPrototypeOf(value);
  const isPlain = prototype === Object.prototype || prototype === Array.prototype || prototype === null;
  const special = isPlain ? undefined : convertBuiltIn(value, walk);
  if (special !== undefined) return special;
  const { toJSON } = value as { toJSON?: unknown };
  const replacement: unknown = typeof toJSON === "function" ? toJSON.call(value, "") : value;
  if (replacement !== value) return convert(replacement, walk);
  return Array.isArray(value) ? convertItems(value, walk) : convertFields(value, walk);
}

/** These come before `toJSON`, which spells out a Buffer byte by byte and gives some errors' stacks and requests. */
function convertBuiltIn(value: object, walk: Walk): Json | undefined {
  if (types.isDate(value)) return Number.isNaN(value.getTime()) ? "Invalid Date" : value.toISOString();
  if (value instanceof Error || types.isNativeError(value)) {
    const { name, code } = value as Error & { code?: unknown };
    return convertFields({ name, message: causeOf(value, 2000), code }, walk);
  }
  if (types.isUint8Array(value) || types.isAnyArrayBuffer(value) || types.isDataView(value)) {
    return `[binary data, ${formatBytes(value.byteLength)}]`;
  }
  if (types.isTypedArray(value)) return convertItems(value, walk);
  if (types.isSet(value)) return convertItems([...value], walk);
  if (types.isMap(value)) {
    const hasTextKeys = [...value.keys()].every((key) => typeof key === "string");
    return hasTextKeys
      ? convertFields(Object.fromEntries(value as Map<string, unknown>), walk)
      : convertItems([...value], walk);
  }
  if (types.isRegExp(value)) return fitText(String(value), walk);
  if (types.isBoxedPrimitive(value)) return convert(value.valueOf(), walk);
  const tag = Object.prototype.toString.call(value).slice(8, -1);
  return OPAQUE.test(tag) ? `[${tag}]` : undefined;
}

function convertItems(items: ArrayLike<unknown>, walk: Walk): Json[] {
  const { length } = items;
  const json: Json[] = [];
  while (json.length < length && walk.charsLeft > 0) json.push(read(items, json.length, walk) ?? null);
  if (json.length < length) json.push(leftOut(length - json.length, "item"));
  return json;
}

function convertFields(value: object, walk: Walk): Json {
  const keys = Object.keys(value);
  const fields: [string, Json][] = [];
  for (const [index, key] of keys.entries()) {
    if (walk.charsLeft <= key.length) {
      fields.push(keysLeftOut(value, keys.length - index));
      break;
    }
    walk.charsLeft -= key.length;
    const json = read(value, key, walk);
    if (json !== undefined) fields.push([key.toWellFormed(), json]);
  }
  return Object.fromEntries(fields);
}

function fitText(text: string, walk: Walk): string {
  const charsLeft = Math.max(walk.charsLeft, 100);
  if (text.length <= charsLeft) return text.toWellFormed();
  return `${clip(text, charsLeft)}${leftOut(text.length - charsLeft + 1, "character")}`;
}

function pullOut(file: Attachment, walk: Walk): string {
  const label = clip(String(file.name ?? file.mediaType), 100);
  const marker = walk.attachments.get(file) ?? `[attachment ${walk.attachments.size + 1}: ${label}]`;
  walk.attachments.set(file, marker);
  return marker;
}
