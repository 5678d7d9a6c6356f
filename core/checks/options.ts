import { z } from "zod";
import { ConfigError } from "../base/errors.ts";
import { clip } from "../base/text.ts";
import { type Duration, isDuration, toMs } from "../base/time.ts";

/** Limits on what an error quotes, since its input may be huge. */
const [NAME_LENGTH, MESSAGE_LENGTH, NAMES_SHOWN] = [200, 4000, 10];

/** Checks a developer's options, and throws one ConfigError that lists each mistake under its path. */
export function checkOptions<T>(schema: z.ZodType<T>, value: unknown, where: string): T {
  const parsed = schema.safeParse(value);
  if (parsed.success) return parsed.data;
  throw new ConfigError(describeIssues(parsed.error, where));
}

export function describeIssues(error: z.ZodError, where: string): string {
  const placeOf = (path: PropertyKey[]): string =>
    [where, ...path.map((key) => clip(String(key), NAME_LENGTH))].join(".");
  return error.issues.map(({ path, message }) => `${placeOf(path)}: ${clip(message, MESSAGE_LENGTH)}`).join("\n");
}

/** An object that refuses unknown keys, since a misspelt option would otherwise be ignored. */
export function optionsObject<Shape extends z.ZodRawShape>(shape: Shape): z.ZodObject<Shape, z.core.$strict> {
  return z.strictObject(shape, {
    error: (issue) =>
      issue.code === "unrecognized_keys"
        ? `unknown option ${issue.keys
            .slice(0, NAMES_SHOWN)
            .map((key) => `"${clip(key, NAME_LENGTH)}"`)
            .join(", ")}. The options are: ${Object.keys(shape).join(", ")}.`
        : undefined,
  });
}

/** Picks the check by the value's kind, so that a mistake is reported in place and not as "no union member fits". */
export function either(pick: (value: unknown) => z.ZodType): z.ZodType {
  return z.unknown().superRefine((value, context) => {
    for (const { path, message } of pick(value).safeParse(value).error?.issues ?? []) {
      context.addIssue({ code: "custom", path, message });
    }
  });
}

export function orFunction(schema: z.ZodType): z.ZodType {
  return either((value) => (typeof value === "function" ? functionOption : schema));
}

export function named(isName: (name: string) => boolean, rule: string, member: z.ZodType): z.ZodType {
  return z.record(z.string(), member).superRefine((members, context) => {
    for (const name of Object.keys(members).filter((key) => !isName(key))) {
      context.addIssue({ code: "custom", path: [name], message: rule });
    }
  });
}

export function durationUpTo(longest: Duration): z.ZodType<Duration> {
  return z.custom<Duration>((value) => isDuration(value) && toMs(value) > 0 && toMs(value) <= toMs(longest), {
    error: `expected a duration with a unit (ms, s, m, h or d), like "30s", above zero and at most "${longest}"`,
  });
}

export const durationOption = durationUpTo("3650d");
/** For durations that a Node.js timer measures: it overflows after 24.8 days. */
export const timeoutOption = durationUpTo("24d");
export const countOption = z
  .int()
  .min(1)
  .max(2 ** 31 - 1);
export const functionOption = z.custom((value) => typeof value === "function", { error: "expected a function" });

export const retryOption = optionsObject({
  attempts: z.int().min(1).max(100).optional(),
  delay: durationOption.optional(),
  factor: z.number().min(1).optional(),
  maxDelay: durationOption.optional(),
});
