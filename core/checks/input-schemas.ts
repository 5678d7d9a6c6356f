// Schemas for input of any size. zod's own report every bad item, which takes seconds and gigabytes for a long list.
import { z } from "zod";
import { excessIn, isRecord } from "../base/input-limits.ts";
import type { Json, JsonObject } from "../base/json.ts";

/** Holds a value to the input limits before `schema` sees it. */
export function bounded<T>(schema: z.ZodType<T>): z.ZodType<T> {
  return z.preprocess((value, context) => {
    const excess = excessIn(value);
    if (excess) context.addIssue(`it ${excess}. Pass less at once, as plain JSON.`);
    return value;
  }, schema);
}

/** A list whose length is checked before its items, and whose check ends at the first bad one. */
export function listOf<T>(item: z.ZodType<T>, longest: number): z.ZodType<T[]> {
  return z.preprocess((value, context) => {
    if (!Array.isArray(value)) return value;
    if (value.length > longest) {
      context.addIssue(`expected at most ${longest} items, and there are ${value.length}. Send fewer at once.`);
      return value;
    }
    const firstBad = value.findIndex((each) => !item.safeParse(each).success);
    return firstBad === -1 ? value : value.slice(0, firstBad + 1);
  }, z.array(item).max(longest));
}

/** Parses to a copy, so that the caller's later changes are not sent unchecked. */
export const jsonValue: z.ZodType<Json> = bounded(
  z.unknown().transform((value, context) => {
    const path = pathToNonJson(value);
    if (!path) return JSON.parse(JSON.stringify(value)) as Json;
    context.addIssue({
      code: "custom",
      path,
      message: "expected JSON: text, a number, true, false, null, a list or an object",
    });
    return z.NEVER;
  }),
);

export const jsonObject = z.custom<unknown>(isRecord, "expected an object").pipe(jsonValue) as z.ZodType<JsonObject>;

function pathToNonJson(value: unknown): (string | number)[] | undefined {
  if (value === null || typeof value === "string" || typeof value === "boolean" || Number.isFinite(value))
    return undefined;
  if (!Array.isArray(value) && !z.core.util.isPlainObject(value)) return [];
  for (const key of Array.isArray(value) ? value.keys() : Object.keys(value)) {
    const path = pathToNonJson((value as Record<string, unknown>)[key]);
    if (path) return [key, ...path];
  }
  return undefined;
}
