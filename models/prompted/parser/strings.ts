import type { Reading, Source } from "./source.ts";

const CLOSERS: Record<string, string> = { '"': '"', "'": "'", "“": "”", "”": "”", "‘": "’" };
const ESCAPES: Record<string, string> = { n: "\n", t: "\t", r: "\r", b: "\b", f: "\f", "\n": "" };
const HEX_DIGITS: Record<string, number> = { x: 2, u: 4, U: 8 };

/** A JSON or Python string. It may hold raw newlines. Undefined if it never closes. */
export function* readString(source: Source, isRaw = false): Reading<string | undefined> {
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

export function isQuote(unit: string): boolean {
  return Object.hasOwn(CLOSERS, unit);
}

/** An unknown escape keeps its backslash, as in Python, so that `\d` survives in a pattern. */
function* readEscape(source: Source): Reading<string> {
  const letter = yield* source.eatWhile(/./s, 1);
  if (letter === "\\" || letter === "/" || isQuote(letter)) return letter;
  const length = HEX_DIGITS[letter];
  if (!length) return ESCAPES[letter] ?? `\\${letter}`;
  const digits = yield* source.eatWhile(/[\da-f]/i, length);
  const code = Number.parseInt(digits, 16);
  return digits.length === length && code <= 0x10ffff ? String.fromCodePoint(code) : `\\${letter}${digits}`;
}
