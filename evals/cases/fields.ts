import { isJsonObject, type JsonObject } from "../../core/base/json.ts";
import { quote } from "../text.ts";
import { patternProblem } from "../trials/match.ts";
import type { Written } from "./source.ts";

export type Reader<T> = (written: Written) => T;

type Fields<Readers> = { [Key in keyof Readers]?: Readers[Key] extends Reader<infer T> ? T : never };

/** Reads a map. It refuses a key that it has no reader for, since a misspelt expectation would never fail. */
export function fields<Readers extends Record<string, Reader<unknown>>>(
  written: Written,
  what: string,
  readers: Readers,
): Fields<Readers> {
  const keys = Object.keys(readers).join(", ");
  if (!(written.value instanceof Map)) throw written.mistake(`expected ${what}, with some of these keys: ${keys}.`);
  const entries = [...written.value].map(([key, member]) => {
    if (Object.hasOwn(readers, key)) return [key, readers[key]?.(member)];
    throw member.mistake(`${what} has no key ${quote(key)}. Its keys are: ${keys}.`);
  });
  return Object.fromEntries(entries);
}

/** A list, or one item without it. */
export function listOf<T>(read: Reader<T>): Reader<T[]> {
  return (written) => {
    if (written.value === null) throw written.mistake("the value is missing. For an empty list, write [].");
    return Array.isArray(written.value) ? written.value.map(read) : [read(written)];
  };
}

export const text: Reader<string> = (written) => {
  const { value, spelling } = written;
  if (typeof value === "object" && value !== null) {
    throw written.mistake(`expected text, and found ${quote(written.json, 60)}. If that is the text, quote it.`);
  }
  const read = value === null ? "" : (spelling ?? String(value));
  if (!read.trim()) throw written.mistake("expected text, and found none.");
  return read;
};

export const flag: Reader<boolean> = (written) => {
  if (typeof written.value === "boolean") return written.value;
  throw written.mistake(`expected true or false, and found ${quote(written.json, 60)}.`);
};

export const count: Reader<number> = (written) => {
  if (typeof written.value === "number" && Number.isInteger(written.value) && written.value > 0) return written.value;
  throw written.mistake(`expected a whole number from 1, and found ${quote(written.json, 60)}.`);
};

export const object: Reader<JsonObject> = (written) => {
  const { json } = written;
  if (isJsonObject(json)) return json;
  throw written.mistake(`expected a map, like { city: Tokyo }, and found ${quote(json, 60)}.`);
};

export const time: Reader<number> = (written) => {
  const [, day, clock] = /^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d[:\d.]*(?:Z|[+-]\d\d:?\d\d))$/.exec(text(written)) ?? [];
  const ms = Date.parse(`${day}T${clock}`);
  if (!Number.isNaN(ms) && new Date(day as string).toISOString().startsWith(day as string)) return ms;
  throw written.mistake(`expected a time with its offset, like 2026-03-08T09:00+09:00, and found ${text(written)}.`);
};

/** Checks the matchers in an expected value. */
export function pattern<T>(read: Reader<T>): Reader<T> {
  const check = (written: Written): void => {
    const problem = patternProblem(written.json);
    if (problem) throw written.mistake(problem);
    if (typeof written.value === "object") for (const member of written.value?.values() ?? []) check(member);
  };
  return (written) => {
    check(written);
    return read(written);
  };
}

export const regex: Reader<string> = (written) => {
  const problem = patternProblem({ $matches: text(written) });
  if (problem) throw written.mistake(problem);
  return text(written);
};
