import type { Json } from "../base/json.ts";
import { clip } from "../base/text.ts";
import type { Branch } from "./branch.ts";

/** How many of a validator's issues are looked at. */
export const MOST_ISSUES = 100;
const MOST_LINES = 10;
const LINE_LENGTH = 400;

export interface Repair {
  /** What lenient validation did. */
  done: string;
  /** The problem that strict validation reports instead. */
  wrong: string;
  dropsKey?: boolean;
}

/** One line for a model: where, what was expected, and what came. */
export function mismatch(root: unknown, keys: readonly PropertyKey[], expected: string): string {
  let [path, value] = ["", root];
  for (const key of keys) {
    path = child(path, Array.isArray(value) ? Number(key) : String(key));
    value =
      typeof value === "object" && value !== null && Object.hasOwn(value, key) ? Reflect.get(value, key) : undefined;
  }
  const wanted = clip(expected, 240).replace(/\.$/, "");
  return path === "" && typeof value === "object" && value !== null && !Array.isArray(value)
    ? `${wanted}.`
    : atPath(path, `${wanted}, got ${show(value)}`);
}

export function atPath(path: string, text: string): string {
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

export function reread(path: string, sent: Json, meaning: Json): Repair {
  return {
    done: atPath(path, `read ${show(sent)} as ${show(meaning)}`),
    wrong: atPath(path, `expected ${show(meaning)}, got ${typeof sent === "string" ? "the string " : ""}${show(sent)}`),
  };
}

export function dropped(path: string, { names }: Branch): Repair {
  const known = names.size > 0 ? `. The keys are: ${[...names].join(", ")}` : "";
  return {
    done: atPath(path, "dropped, as it is an unknown key"),
    wrong: atPath(path, `unknown key${known}`),
    dropsKey: true,
  };
}

export function renamed(path: string, name: string): Repair {
  return { done: atPath(path, `renamed to ${show(name)}`), wrong: atPath(path, `expected the key ${show(name)}`) };
}

export function omitted(path: string): Repair {
  return { done: atPath(path, "left out, as it was null"), wrong: atPath(path, "got null. Leave the key out instead") };
}
