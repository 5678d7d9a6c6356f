import { isJsonObject, type Json } from "../../core/base/json.ts";
import { causeOf } from "../../core/base/text.ts";
import { quote } from "../text.ts";

export const MATCHERS = ["$contains", "$matches", "$oneOf", "$absent"];

/**
 * Where `actual` first departs from `pattern`, or undefined if it fits. A map asks only for the keys that it has, and
 * a list for exactly its items.
 */
export function mismatch(pattern: Json, actual: Json | undefined, path: string): string | undefined {
  const wrong = (): string => `${path} should be ${quote(pattern)}, and is ${quote(actual)}`;
  if (isMatcher(pattern)) return meets(pattern, actual) ? undefined : wrong();
  if (typeof pattern !== "object" || pattern === null)
    return composed(pattern) === composed(actual) ? undefined : wrong();
  const isSameShape = Array.isArray(pattern)
    ? Array.isArray(actual) && actual.length === pattern.length
    : isJsonObject(actual);
  if (!isSameShape) return wrong();
  const members = new Map(Object.entries(actual as object));
  return Object.entries(pattern)
    .map(([key, member]) => mismatch(member, members.get(key), `${path}.${key}`))
    .find((found) => found !== undefined);
}

export function fits(pattern: Json | undefined, actual: Json | undefined): boolean {
  return pattern === undefined || mismatch(pattern, actual, "") === undefined;
}

/** Whatever the letter case, the composition of accents, the curl of quotes and the kind of white space. */
export function contains(text: string, part: string): boolean {
  const folded = (each: string): string =>
    each.normalize().toLowerCase().replace(/\s+/g, " ").replace(/[‘’]/g, "'").replace(/[“”]/g, '"');
  return folded(text).includes(folded(part).trim());
}

export function matches(text: string, source: string): boolean {
  return new RegExp(source.normalize(), "is").test(text.normalize());
}

export function isMatcher(pattern: Json): pattern is { [key: string]: Json } {
  return isJsonObject(pattern) && MATCHERS.some((name) => Object.hasOwn(pattern, name));
}

/** What is wrong with a matcher, if `pattern` is one. */
export function patternProblem(pattern: Json): string | undefined {
  if (!isMatcher(pattern)) return undefined;
  const { $contains = "", $matches = "", $oneOf = [], $absent = true } = pattern;
  const stray = Object.keys(pattern).find((key) => !MATCHERS.includes(key));
  if (stray) return `${quote(stray)} cannot stand beside a matcher. The matchers are: ${MATCHERS.join(", ")}.`;
  if (typeof $contains !== "string" || typeof $matches !== "string")
    return "$contains and $matches take text. Quote it.";
  if (!Array.isArray($oneOf)) return "$oneOf takes a list.";
  if (typeof $absent !== "boolean") return "$absent takes true or false.";
  try {
    matches("", $matches);
    return undefined;
  } catch (error) {
    return `${causeOf(error)}.`;
  }
}

function meets({ $contains, $matches, $oneOf, $absent }: { [key: string]: Json }, actual: Json | undefined): boolean {
  return (
    (typeof $contains !== "string" || (typeof actual === "string" && contains(actual, $contains))) &&
    (typeof $matches !== "string" || (typeof actual === "string" && matches(actual, $matches))) &&
    (!Array.isArray($oneOf) || $oneOf.some((option) => fits(option, actual))) &&
    ($absent === undefined || $absent === (actual === undefined))
  );
}

function composed(value: Json | undefined): Json | undefined {
  return typeof value === "string" ? value.normalize() : value;
}
