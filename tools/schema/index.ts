import { isJsonObject, type Json, type JsonObject } from "../../core/base/json.ts";
import { causeOf, clip } from "../../core/base/text.ts";
import { isStandardSchema } from "../../core/define/standard-schema.ts";
import type { Schema, Validation } from "../../core/define/tool.ts";
import { Guide } from "../../core/repair/guide.ts";
import { repair } from "../../core/repair/repair.ts";
import { bounded, problemOf, show } from "../../core/repair/report.ts";
import { type Checked, type Compiled, compile } from "./compile.ts";

export { jsonSchemaOf, steadySchemaOf } from "./json-schema.ts";

const NOTE_LENGTH = 200;

export type ParsedArguments =
  { ok: true; json: JsonObject; value: unknown; mends: string[]; note?: string } | { ok: false; problem: string };

/** Throws a ConfigError if `schema` cannot check values. `jsonSchemaOf` checks that a model can be shown it. */
export async function checkSchema(schema: Schema): Promise<void> {
  await compile(schema);
}

/**
 * Checks a model's arguments. `json` is what was sent, after repairs and before defaults and transforms: parsing it
 * again, in either mode, changes nothing. `value` is what the tool receives, and shares no objects with it. With
 * `longNumbers`, a number that a double cannot hold may be a string of its digits, and stays one.
 */
export async function parseArguments(
  schema: Schema,
  raw: Json,
  mode: Validation,
  { longNumbers = false } = {},
): Promise<ParsedArguments> {
  const compiled = await compile(schema);
  const longNumber = longNumbers ? String : undefined;
  const { json, repairs, refusals } = repair(compiled.guide, raw, { longNumber });
  const problems = [...refusals, ...(mode === "strict" ? repairs.map((each) => each.wrong) : [])];
  if (refusals.length > 0) return refuse(problems);
  if (!isJsonObject(json)) return refuse([`arguments: expected an object, got ${show(json)}.`]);

  const rounded = longNumbers ? (repair(compiled.guide, json, { longNumber: Number }).json as JsonObject) : json;
  const checked = await attempt(compiled, copy(rounded, compiled));
  if (!checked.ok) return refuse([...problems, ...checked.problems]);
  if (problems.length > 0) return refuse(problems);
  const value = isStandardSchema(schema)
    ? checked.value
    : repair(compiled.guide, json, { defaults: "add", longNumber }).json;
  const dropped = repairs.filter((each) => each.dropsKey).map((each) => each.done);
  const note = clip(`Some arguments were not used. ${dropped.join(" ")}`, NOTE_LENGTH);
  return {
    ok: true,
    json,
    value,
    mends: bounded(repairs.map((each) => each.done)),
    ...(dropped.length > 0 && { note }),
  };
}

/**
 * Checked arguments in the one form that equal calls share: without the fields that only spell out a default. Adding
 * the defaults would not do, since a default such as a random id differs each time.
 */
export async function withoutDefaults(schema: Schema, json: JsonObject): Promise<Json> {
  return repair((await compile(schema)).guide, json, { defaults: "drop" }).json ?? json;
}

/** Puts `write(digits)` in place of each string that holds a long number where the schema allows only a number. */
export function withLongNumbers(schema: JsonObject, json: Json, write: (digits: string) => Json): Json {
  return repair(new Guide(schema, "all"), json, { longNumber: write }).json;
}

/** Checks a result or a structured answer as it is, with no repairs. */
export async function validate(
  schema: Schema,
  value: unknown,
): Promise<{ ok: true; value: unknown } | { ok: false; problem: string }> {
  const checked = await attempt(await compile(schema), value);
  return checked.ok ? checked : refuse(checked.problems);
}

async function attempt(compiled: Compiled, value: unknown): Promise<Checked> {
  try {
    return await compiled.check(value);
  } catch (error) {
    return { ok: false, problems: [`The value could not be checked: ${causeOf(error, 200)}`] };
  }
}

/** zod would read an absent field named `constructor` from the prototype, so such a schema gets objects without one. */
function copy(json: JsonObject, { guide }: Compiled): unknown {
  if (!guide.namesInherited) return structuredClone(json);
  return JSON.parse(JSON.stringify(json), (_key, item) =>
    isJsonObject(item) ? Object.setPrototypeOf(item, null) : item,
  );
}

function refuse(problems: string[]): { ok: false; problem: string } {
  return { ok: false, problem: problemOf(problems) };
}
