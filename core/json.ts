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
  for (const [run] of text.matchAll(/[\u0080-\uffff]+/g)) {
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

/** JSON.parse would silently round a long id to another id. */
export function inexactNumber(json: string): string | undefined {
  // A pattern that steps over escapes overflows the stack on a few million of them.
  const plain = json.replaceAll("\\\\", "").replaceAll('\\"', "");
  const tokens = plain.match(/"[^"]*"?|\d[\d.]*(?:[eE][+-]?\d+)?/g) ?? [];
  return tokens.find((token) => {
    const value = Number(token);
    if (Number.isNaN(value) || value <= Number.MAX_SAFE_INTEGER) return false;
    // A double may hold the number and still print as another: 2 ** 63 ends in 808, and prints as ending in 000.
    const isPrintedAlike = significantDigits(token) === significantDigits(String(value));
    return value === Infinity || !isPrintedAlike || (/^\d+$/.test(token) && BigInt(token) !== BigInt(value));
  });
}

function significantDigits(number: string): string {
  const digits = number.replace(/e.*|\./gi, "");
  return digits.slice(digits.search(/[1-9]/), digits.search(/[1-9]0*$/) + 1);
}

export function isDeeperThan(levels: number, value: unknown): boolean {
  if (typeof value !== "object" || value === null) return false;
  return levels === 0 || Object.values(value).some((member) => isDeeperThan(levels - 1, member));
}

export function withoutUndefined<T extends object>(fields: T | undefined): Partial<T> {
  return Object.fromEntries(Object.entries(fields ?? {}).filter(([, value]) => value !== undefined)) as Partial<T>;
}
