import { inexactNumber, isJsonObject, type Json, type JsonObject } from "../../../core/base/json.ts";
import { type Parser, Source } from "./source.ts";

/** Deeper values are refused, which bounds the stack here and in whatever validates the arguments. */
const MAX_DEPTH = 64;
const NUMBER = /^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i;
const WORDS = new Map<string, Json>([
  ["true", true],
  ["True", true],
  ["false", false],
  ["False", false],
  ["null", null],
  ["None", null],
]);

const CLOSERS: Record<string, string> = { '"': '"', "'": "'", "“": "”", "”": "”", "‘": "’" };
const ESCAPES: Record<string, string> = { n: "\n", t: "\t", r: "\r", b: "\b", f: "\f", "\n": "" };
const HEX_DIGITS: Record<string, number> = { x: 2, u: 4, U: 8 };

/** A JSON value or a Python literal. On failure it gives undefined, and the cursor is where reading stopped. */
export function* readValue(source: Source, depth = 0): Parser<Json | undefined> {
  yield* skipBlank(source);
  if (depth > MAX_DEPTH) return undefined;
  const first = yield* source.peek();
  if (isQuote(first)) return yield* readString(source);
  if (first === "[" || first === "(") return yield* readList(source, depth);
  if (first === "{") {
    const object = emptyObject();
    return (yield* readObject(source, object, { depth })) ? object : undefined;
  }
  const word = yield* source.eatWhile(/[\w.+-]/);
  if (word === "r" && isQuote(yield* source.peek())) return yield* readString(source, true);
  if (!NUMBER.test(word) || !Number.isFinite(Number(word))) return WORDS.get(word);
  return inexactNumber(word) ? (Symbol(word) as unknown as Json) : Number(word);
}

/** A value as JSON text. `readValue` holds a number that a double would round as a symbol, which keeps its digits. */
export function writeValue(value: Json | symbol): string {
  if (typeof value === "symbol") return String(value.description);
  if (Array.isArray(value)) return `[${value.map(writeValue).join(",")}]`;
  if (!isJsonObject(value)) return JSON.stringify(value);
  const members = Object.entries(value).map(([key, member]) => `${JSON.stringify(key)}:${writeValue(member)}`);
  return `{${members.join(",")}}`;
}

/** Fills `object` as it goes, so a caller can see how far a broken one got. `accepts` can stop it at any key. */
export function* readObject(
  source: Source,
  object: JsonObject,
  { depth = 0, accepts }: { depth?: number; accepts?: (key: string) => boolean },
): Parser<boolean> {
  source.at++;
  return yield* readItems(source, "}", function* () {
    const key = isQuote(yield* source.peek())
      ? yield* readString(source)
      : (yield* source.eatWhile(/[\w$]/)) || undefined;
    if (key === undefined || accepts?.(key) === false) return false;
    object[key] = null;
    yield* skipBlank(source);
    const value = (yield* source.eat(":")) ? yield* readValue(source, depth + 1) : undefined;
    object[key] = value ?? null;
    return value !== undefined;
  });
}

/** Items between commas, up to and including `closer`. A trailing comma is allowed. */
export function* readItems(source: Source, closer: string, readItem: () => Parser<boolean>): Parser<boolean> {
  do {
    yield* skipBlank(source);
    if ((yield* source.peek()) === closer) break;
    if (!(yield* readItem())) return false;
    yield* skipBlank(source);
  } while (yield* source.eat(","));
  return (yield* source.eat(closer)) !== undefined;
}

/** Skips white space and line comments. */
export function* skipBlank(source: Source): Parser<void> {
  yield* source.eatWhile(/\s/);
  while (yield* source.eat("#", "//")) {
    yield* source.eatWhile(/[^\n]/);
    yield* source.eatWhile(/\s/);
  }
}

/** Undefined unless all of `text` is one value. */
export function parseValue(text: string): Json | undefined {
  const source = new Source();
  source.append(text.trim());
  source.end();
  const { value } = readValue(source).next();
  return source.at === text.trim().length ? (value as Json | undefined) : undefined;
}

/** With no prototype, `__proto__` is a key like any other. */
export function emptyObject(): JsonObject {
  return Object.create(null);
}

function* readList(source: Source, depth: number): Parser<Json | undefined> {
  const closer = (yield* source.eat("[", "(")) === "[" ? "]" : ")";
  const items: Json[] = [];
  let sawComma = false;
  const isWhole = yield* readItems(source, closer, function* () {
    const item = yield* readValue(source, depth + 1);
    if (item === undefined) return false;
    items.push(item);
    yield* skipBlank(source);
    sawComma ||= (yield* source.peek()) === ",";
    return true;
  });
  if (!isWhole) return undefined;
  return closer === ")" && items.length === 1 && !sawComma ? items[0] : items;
}

/** A JSON or Python string. It may hold raw newlines. Undefined if it never closes. */
function* readString(source: Source, isRaw = false): Parser<string | undefined> {
  const opener = yield* source.peek();
  const triple = yield* source.eat('"""', "'''");
  if (!triple) source.at++;
  const closer = triple ?? CLOSERS[opener] ?? opener;
  let value = "";
  for (let unit = yield* source.peek(); unit; unit = yield* source.peek()) {
    if (unit === closer[0] && (yield* source.eat(closer))) return value;
    source.at++;
    if (unit !== "\\") value += unit;
    else value += isRaw ? unit + (yield* source.eatWhile(/./s, 1)) : yield* readEscape(source);
  }
  return undefined;
}

function isQuote(unit: string): boolean {
  return Object.hasOwn(CLOSERS, unit);
}

/** An unknown escape keeps its backslash, as in Python, so that `\d` survives in a pattern. */
function* readEscape(source: Source): Parser<string> {
  const letter = yield* source.eatWhile(/./s, 1);
  if (letter === "\\" || letter === "/" || isQuote(letter)) return letter;
  const length = HEX_DIGITS[letter];
  if (!length) return ESCAPES[letter] ?? `\\${letter}`;
  const digits = yield* source.eatWhile(/[\da-f]/i, length);
  const code = Number.parseInt(digits, 16);
  return digits.length === length && code <= 0x10ffff ? String.fromCodePoint(code) : `\\${letter}${digits}`;
}
