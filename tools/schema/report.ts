import type { Json } from "../../core/base/json.ts";
import { clip } from "../../core/base/text.ts";
import type { Reading } from "./branch.ts";

/** How many of a validator's issues are looked at. */
export const MOST_ISSUES = 100;
const MOST_LINES = 10;
const LINE_LENGTH = 400;

export interface Mend {
  /** What lenient validation did. */
  done: string;
  /** What strict validation says of it. */
  wrong: string;
  dropsKey?: boolean;
}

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

export function reread(path: string, sent: Json, meaning: Json): Mend {
  return {
    done: line(path, `read ${show(sent)} as ${show(meaning)}`),
    wrong: line(path, `expected ${show(meaning)}, got ${typeof sent === "string" ? "the string " : ""}${show(sent)}`),
  };
}

export function dropped(path: string, { names }: Reading): Mend {
  const known = names.size > 0 ? `. The keys are: ${[...names].join(", ")}` : "";
  return {
    done: line(path, "dropped, as it is an unknown key"),
    wrong: line(path, `unknown key${known}`),
    dropsKey: true,
  };
}

export function renamed(path: string, name: string): Mend {
  return { done: line(path, `renamed to ${show(name)}`), wrong: line(path, `expected the key ${show(name)}`) };
}

export function omitted(path: string): Mend {
  return { done: line(path, "left out, as it was null"), wrong: line(path, "got null. Leave the key out instead") };
}
