import { isJsonObject, type JsonObject } from "../../core/base/json.ts";
import { quote } from "../text.ts";
import { patternProblem } from "../trials/match.ts";
import type { SourceNode } from "./source.ts";

export type Reader<T> = (node: SourceNode) => T;

type Fields<Readers> = { [Key in keyof Readers]?: Readers[Key] extends Reader<infer T> ? T : never };

/** Reads a map. It refuses a key that it has no reader for, since a misspelt expectation would never fail. */
export function fields<Readers extends Record<string, Reader<unknown>>>(
  node: SourceNode,
  what: string,
  readers: Readers,
): Fields<Readers> {
  const keys = Object.keys(readers).join(", ");
  if (!(node.value instanceof Map)) throw node.mistake(`expected ${what}, with some of these keys: ${keys}.`);
  const entries = [...node.value].map(([key, member]) => {
    if (Object.hasOwn(readers, key)) return [key, readers[key]?.(member)];
    throw member.mistake(`${what} has no key ${quote(key)}. Its keys are: ${keys}.`);
  });
  return Object.fromEntries(entries);
}

/** A list, or one item without it. */
export function listOf<T>(read: Reader<T>): Reader<T[]> {
  return (node) => {
    if (node.value === null) throw node.mistake("the value is missing. For an empty list, write [].");
    return Array.isArray(node.value) ? node.value.map(read) : [read(node)];
  };
}

export const text: Reader<string> = (node) => {
  const { value, spelling } = node;
  if (typeof value === "object" && value !== null) {
    throw node.mistake(`expected text, and found ${quote(node.json, 60)}. If that is the text, quote it.`);
  }
  const read = value === null ? "" : (spelling ?? String(value));
  if (!read.trim()) throw node.mistake("expected text, and found none.");
  return read;
};

export const flag: Reader<boolean> = (node) => {
  if (typeof node.value === "boolean") return node.value;
  throw node.mistake(`expected true or false, and found ${quote(node.json, 60)}.`);
};

export const count: Reader<number> = (node) => {
  if (typeof node.value === "number" && Number.isInteger(node.value) && node.value > 0) return node.value;
  throw node.mistake(`expected a whole number from 1, and found ${quote(node.json, 60)}.`);
};

export const object: Reader<JsonObject> = (node) => {
  const { json } = node;
  if (isJsonObject(json)) return json;
  throw node.mistake(`expected a map, like { city: Tokyo }, and found ${quote(json, 60)}.`);
};

export const time: Reader<number> = (node) => {
  const [, day, clock] = /^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d[:\d.]*(?:Z|[+-]\d\d:?\d\d))$/.exec(text(node)) ?? [];
  const ms = Date.parse(`${day}T${clock}`);
  if (!Number.isNaN(ms) && new Date(day as string).toISOString().startsWith(day as string)) return ms;
  throw node.mistake(`expected a time with its offset, like 2026-03-08T09:00+09:00, and found ${text(node)}.`);
};

/** Checks the matchers in an expected value. */
export function pattern<T>(read: Reader<T>): Reader<T> {
  const check = (node: SourceNode): void => {
    const problem = patternProblem(node.json);
    if (problem) throw node.mistake(problem);
    if (typeof node.value === "object") for (const member of node.value?.values() ?? []) check(member);
  };
  return (node) => {
    check(node);
    return read(node);
  };
}

export const regex: Reader<string> = (node) => {
  const problem = patternProblem({ $matches: text(node) });
  if (problem) throw node.mistake(problem);
  return text(node);
};
