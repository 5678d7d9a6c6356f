import { clip } from "../../core/base/text.ts";

/** How many of a validator's issues are looked at. */
export const MOST_ISSUES = 100;
const MOST_LINES = 10;
const LINE_LENGTH = 400;

/** One line for a model: where, what was expected, and what came. */
export function complaint(root: unknown, keys: readonly PropertyKey[], expected: string): string {
  let [path, value] = ["", root];
  for (const key of keys) {
    path = child(path, Array.isArray(value) ? Number(key) : String(key));
    value =
      typeof value === "object" && value !== null && Object.hasOwn(value, key) ? Reflect.get(value, key) : undefined;
  }
  const wanted = clip(expected, 240).replace(/\.$/, "");
  return path === "" && typeof value === "object" && value !== null && !Array.isArray(value)
    ? `${wanted}.`
    : line(path, `${wanted}, got ${show(value)}`);
}

export function line(path: string, text: string): string {
  return `${path.length > 100 ? `…${path.slice(-99)}` : path || "(top level)"}: ${text}.`;
}

export function child(path: string, key: string | number): string {
  if (typeof key === "number" || !/^[\w$-]{1,60}$/.test(key)) return `${path}[${show(key)}]`;
  return path ? `${path}.${key}` : key;
}

export function show(value: unknown): string {
  if (value === undefined) return "nothing";
  if (typeof value === "string") return JSON.stringify(clip(value, 50));
  if (Array.isArray(value)) return `an array of ${value.length}`;
  return typeof value === "object" && value !== null ? "an object" : clip(String(value), 50);
}

export function bounded(lines: string[]): string[] {
  const kept = lines.slice(0, MOST_LINES).map((text) => clip(text, LINE_LENGTH));
  return lines.length > MOST_LINES ? [...kept, "There are more."] : kept;
}

export function problemOf(lines: string[]): string {
  return bounded([...new Set(lines)]).join("\n");
}
