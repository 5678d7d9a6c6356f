export type Json = string | number | boolean | null | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json };

export function isJsonObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** The size of `value` as a Temporal payload. */
export function jsonBytes(value: unknown): number {
  return utf8Bytes(JSON.stringify(value) ?? "");
}

/** Counts without encoding, because the workflow sandbox has no Buffer and this runs on every entry. */
export function utf8Bytes(text: string): number {
  let bytes = text.length;
  // Once a process has compiled many patterns, V8 stops optimising them, and `+` overflows the stack on a long run.
  for (const [run] of text.matchAll(/[\u0080-\uffff]{1,4096}/g)) {
    for (let i = 0; i < run.length; i++) {
      const unit = run.charCodeAt(i);
      const isSurrogate = unit >= 0xd800 && unit <= 0xdfff;
      bytes += unit < 0x800 || isSurrogate ? 1 : 2;
    }
  }
  return bytes;
}

/** JSON with sorted keys: equal values give equal text. */
export function canonicalJson(value: unknown): string {
  return JSON.stringify(value, (_key, item: unknown) =>
    isJsonObject(item) ? Object.fromEntries(Object.entries(item).sort(([a], [b]) => (a < b ? -1 : 1))) : item,
  );
}

/** The first number that JSON.parse would silently round, as it would a long id to another id. */
export function inexactNumber(json: string): string | undefined {
  return inexactNumbers(json).next().value?.digits;
}

/** Parses as JSON.parse does, but a number that it would round becomes a string of its digits. */
export function parseExact(json: string): Json {
  let [quoted, from] = ["", 0];
  for (const { digits, at } of inexactNumbers(json)) {
    quoted += `${json.slice(from, at)}"${digits}"`;
    from = at + digits.length;
  }
  return JSON.parse(quoted + json.slice(from)) as Json;
}

/** Whether a value is a string such as `parseExact` makes of a number. */
export function isLongNumber(value: unknown): value is string {
  const isNumber = typeof value === "string" && /^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$/.test(value);
  return isNumber && Number.isFinite(Number(value)) && !isExact(value);
}

/** Each number that JSON.parse would round, and each NaN and Infinity, which Python writes into JSON. */
export function* inexactNumbers(json: string): Generator<{ digits: string; at: number }, undefined> {
  // A pattern that steps over escapes overflows the stack on a few million of them.
  const plain = json.replaceAll("\\\\", "  ").replaceAll('\\"', "  ");
  for (const { 0: token, index } of plain.matchAll(/"[^"]*"?|-?(?:\d+(?:\.\d+)?(?:[eE][+-]?\d+)?|Infinity)|NaN/g)) {
    if (!token.startsWith('"') && !isExact(token)) yield { digits: token, at: index };
  }
}

/** Whether a number keeps its digits when it is parsed and written again. */
function isExact(token: string): boolean {
  const value = Number(token);
  if (!Number.isFinite(value)) return false;
  if (token.length < 16 && value !== 0) return true;
  if (/^-?\d+$/.test(token)) return value === 0 || (String(value) === token && BigInt(token) === BigInt(value));
  const digitsOf = (text: string): string => /[1-9](\d*[1-9])?/.exec(text.replace(/e.*|\./gi, ""))?.[0] ?? "";
  const digits = digitsOf(token);
  // C writes a double with 17 digits, where fewer would mean the same one.
  return digits === digitsOf(String(value)) || (digits.length === 17 && digits === digitsOf(value.toPrecision(17)));
}

export function isDeeperThan(levels: number, value: unknown): boolean {
  if (typeof value !== "object" || value === null) return false;
  return levels === 0 || Object.values(value).some((member) => isDeeperThan(levels - 1, member));
}

export function withoutUndefined<T extends object>(fields: T | undefined): Partial<T> {
  return Object.fromEntries(Object.entries(fields ?? {}).filter(([, value]) => value !== undefined)) as Partial<T>;
}
