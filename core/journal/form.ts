// The form of an MCP elicitation: a flat JSON Schema, which the workflow checks by itself so that it can refuse at once.
import { isJsonObject, type Json, type JsonObject } from "../base/json.ts";
import { clip } from "../base/text.ts";

export interface FormField {
  name: string;
  schema: JsonObject;
  required: boolean;
  /** The values that it takes, or that the items of a list take. Unset if any will do. */
  choices: { value: Json; title: string }[] | undefined;
}

const BOOLEANS: ReadonlyMap<string, boolean> = new Map(
  Object.entries({ y: true, yes: true, true: true, n: false, no: false, false: false }),
);
const FORMATS: Record<string, { example: string; fits(text: string): boolean }> = {
  email: { example: "ada@example.com", fits: (text) => /^[^\s@]+@[^\s@]+$/.test(text) },
  uri: { example: "https://example.com", fits: (text) => /^[a-z][a-z\d+.-]*:\S+$/i.test(text) },
  date: { example: "2030-01-31", fits: isDate },
  "date-time": {
    example: "2030-01-31T09:00:00Z",
    fits: (text) =>
      isDate(text.slice(0, 10)) &&
      /^T([01]\d|2[0-3]):[0-5]\d:([0-5]\d|60)(\.\d+)?(Z|[+-]\d\d:\d\d)$/i.test(text.slice(10)),
  },
};

export function fieldsOf({ properties, required }: JsonObject): FormField[] {
  return Object.entries(isJsonObject(properties) ? properties : {}).map(([name, field]) => {
    const schema = isJsonObject(field) ? field : {};
    const choices = choicesOf(isJsonObject(schema.items) ? schema.items : schema);
    return { name, schema, required: Array.isArray(required) && required.includes(name), choices };
  });
}

/** The answer, with the form's default for each field that it leaves out. */
export function withDefaults(form: JsonObject, answer: Json | undefined): JsonObject {
  const defaults = fieldsOf(form).map(({ name, schema }) => [name, schema.default] as const);
  const entries = [...defaults, ...Object.entries(isJsonObject(answer) ? answer : {})];
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined && value !== null)) as JsonObject;
}

/** What is wrong with an answer, one sentence each. */
export function formProblems(form: JsonObject, answer: Json | undefined): string[] {
  const fields = fieldsOf(form);
  const names = fields.map(({ name }) => name);
  const known = names.length > 0 ? `The fields are: ${clip(names.join(", "), 300)}.` : "It has no fields.";
  if (answer !== undefined && answer !== null && !isJsonObject(answer)) return [`Expected an object. ${known}`];
  const content = withDefaults(form, answer);
  const problems = fields.flatMap((field) => {
    const problem = fieldProblem(field, Object.hasOwn(content, field.name) ? content[field.name] : undefined);
    return problem ? `${field.name}: ${problem}.` : [];
  });
  const stray = Object.keys(content).find((name) => !names.includes(name));
  return stray === undefined
    ? problems
    : [`There is no field ${JSON.stringify(clip(stray, 80))}. ${known}`, ...problems];
}

export function fieldProblem({ schema, required, choices }: FormField, value: Json | undefined): string | undefined {
  if (value === undefined) return required ? "it is required" : undefined;
  const isChoice = (each: Json): boolean => !choices || choices.some((choice) => choice.value === each);
  const listed = clip(choices?.map((choice) => JSON.stringify(choice.value)).join(", ") ?? "strings", 300);
  if (schema.type === "array") {
    const isList = Array.isArray(value) && value.every((item) => typeof item === "string" && isChoice(item));
    return isList ? outside(value.length, schema.minItems, schema.maxItems, " items") : `expected a list of ${listed}`;
  }
  if (choices) return isChoice(value) ? undefined : `expected one of ${listed}`;
  if (schema.type === "boolean") return typeof value === "boolean" ? undefined : "expected true or false";
  if (schema.type === "integer" && !Number.isInteger(value)) return "expected a whole number";
  if (schema.type === "integer" || schema.type === "number")
    return typeof value === "number" ? outside(value, schema.minimum, schema.maximum, "") : "expected a number";
  if (typeof value !== "string") return "expected a string";
  const format = Object.hasOwn(FORMATS, String(schema.format)) ? FORMATS[String(schema.format)] : undefined;
  if (format && !format.fits(value)) return `expected the format ${schema.format}, such as ${format.example}`;
  return outside([...value].length, schema.minLength, schema.maxLength, " characters");
}

/** One line for a field, with all that a person needs to fill it in. */
export function describeField({ name, schema, required, choices }: FormField): string {
  const { type = "string", format, title, description } = schema;
  const listed = choices?.map((each) => (each.title === each.value ? each.title : `${each.value} (${each.title})`));
  const takes = listed ? `${type === "array" ? "any" : "one"} of ${listed.join(", ")}` : String(format ?? type);
  const rule =
    schema.default !== undefined ? `default ${JSON.stringify(schema.default)}` : required ? "required" : "optional";
  const about = [title, description].filter((each) => typeof each === "string" && each).join(". ");
  return `${name} [${takes}; ${rule}] ${about}`.replace(/\s+/g, " ").trim();
}

/** The value that a person has typed. Text that is not of the field's type stays text, so that the check says what is expected. */
export function valueIn({ schema: { type } }: FormField, typed: string): Json {
  if (type === "array") return typed.split(",").map((item) => item.trim());
  if (type === "boolean") return BOOLEANS.get(typed.toLowerCase()) ?? typed;
  return (type === "number" || type === "integer") && Number.isFinite(Number(typed)) ? Number(typed) : typed;
}

function choicesOf({ enum: values, enumNames, oneOf, anyOf }: JsonObject): FormField["choices"] {
  const titles = Array.isArray(enumNames) ? enumNames : [];
  if (Array.isArray(values)) return values.map((value, index) => ({ value, title: String(titles[index] ?? value) }));
  const titled = [oneOf ?? anyOf ?? []].flat().filter(isJsonObject);
  if (titled.length === 0 || !titled.every((each) => "const" in each)) return undefined;
  return titled.map((each) => ({ value: each.const as Json, title: String(each.title ?? each.const) }));
}

function outside(amount: number, least: Json | undefined, most: Json | undefined, unit: string): string | undefined {
  if (typeof least === "number" && amount < least) return `expected at least ${least}${unit}`;
  return typeof most === "number" && amount > most ? `expected at most ${most}${unit}` : undefined;
}

function isDate(text: string): boolean {
  const time = /^\d{4}-\d\d-\d\d$/.test(text) ? Date.parse(text) : Number.NaN;
  return !Number.isNaN(time) && new Date(time).toISOString().startsWith(text);
}
