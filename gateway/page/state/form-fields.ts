// Reads the flat JSON Schema of an MCP server's form, and turns what the user has entered into its result.
import type { Json, JsonObject } from "../../../core/base/json.ts";

interface Option {
  value: Json;
  label: string;
}

interface Choices {
  enum?: Json[];
  enumNames?: string[];
  oneOf?: { const: Json; title?: string }[];
  anyOf?: { const: Json; title?: string }[];
}

interface Property extends Choices {
  type?: string;
  title?: string;
  description?: string;
  default?: Json;
  format?: string;
  items?: Choices;
  minLength?: number;
  maxLength?: number;
  minimum?: number;
  maximum?: number;
  minItems?: number;
  maxItems?: number;
}

export interface Field extends Property {
  name: string;
  /** Its control's name. The server's name could hide a property of the form element. */
  key: string;
  label: string;
  isRequired: boolean;
  options: Option[] | undefined;
}

export function fieldsOf(schema: JsonObject): Field[] {
  const { properties = {}, required = [] } = schema as { properties?: Record<string, Property>; required?: string[] };
  return Object.entries(properties).map(([name, property], index) => ({
    ...property,
    name,
    key: `field-${index}`,
    label: String(property.title || name),
    isRequired: required.includes(name),
    options: optionsOf(property.type === "array" ? (property.items ?? {}) : property),
  }));
}

/** A field that is left empty is left out. An option is entered as its index. It throws an error for the user. */
export function resultOf(fields: readonly Field[], entered: (key: string) => string[]): JsonObject {
  const entries = fields.map((field) => [field.name, valueIn(field, entered(field.key))]);
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
}

function optionsOf({ enum: values, enumNames, oneOf, anyOf }: Choices): Option[] | undefined {
  if (Array.isArray(values))
    return values.map((value, index) => ({ value, label: String(enumNames?.[index] ?? value) }));
  const titled = oneOf ?? anyOf;
  if (!Array.isArray(titled)) return undefined;
  return titled.map((each) => ({ value: each.const, label: String(each.title ?? each.const) }));
}

function valueIn(field: Field, entered: string[]): Json | undefined {
  const { type, options, label, isRequired, minItems = 0, maxItems = Infinity } = field;
  const [text = ""] = entered;
  if (type === "boolean") return entered.length > 0;
  if (text === "" && !(type === "array" && isRequired)) return undefined;
  if (type === "array") {
    if (entered.length < minItems) throw new Error(`${label}: choose at least ${minItems}.`);
    if (entered.length > maxItems) throw new Error(`${label}: choose at most ${maxItems}.`);
    return entered.map((index) => options?.[Number(index)]?.value ?? null);
  }
  if (options) return options[Number(text)]?.value;
  if (type === "integer" && !Number.isSafeInteger(Number(text))) throw new Error(`${label}: that number is too large.`);
  if (type === "number" || type === "integer") return Number(text);
  return field.format === "date-time" ? new Date(text).toISOString() : text;
}
