import { isJsonObject, isLongNumber, type Json, type JsonObject } from "../../core/base/json.ts";

/** Keywords that hold values, in which `null` means itself. */
const VALUES = ["const", "default", "enum", "examples"];
/** Keywords that hold schemas by name, where a name is no keyword. */
const TABLES = ["$defs", "definitions", "dependentSchemas", "patternProperties", "properties"];
const BOUND = /^(min|max|exclusiveM|multipleOf)/;

/** A listed schema as a validator takes it: no keyword is `null`, and no long number is text where a number must be. */
export function readSchema(schema: JsonObject): JsonObject {
  const keywords = Object.entries(schema).flatMap(([keyword, value]): [string, Json][] => {
    if (VALUES.includes(keyword))
      return value === null && ["enum", "examples"].includes(keyword) ? [] : [[keyword, value]];
    if (value === null) return [];
    if (BOUND.test(keyword) && isLongNumber(value)) return [[keyword, Number(value)]];
    if (!TABLES.includes(keyword) || !isJsonObject(value)) return [[keyword, inside(value)]];
    return [[keyword, Object.fromEntries(Object.entries(value).map(([name, node]) => [name, inside(node ?? {})]))]];
  });
  return withLongChoicesInWords(Object.fromEntries(keywords));
}

function inside(node: Json): Json {
  if (Array.isArray(node)) return node.map(inside);
  return isJsonObject(node) ? readSchema(node) : node;
}

/** As numbers they would be rounded to other ids. The server checks them itself. */
function withLongChoicesInWords(schema: JsonObject): JsonObject {
  const { enum: listed, const: sole, description = "", ...rest } = schema;
  const choices = [listed ?? sole ?? []].flat();
  const isNumeric = [schema.type].flat().some((type) => type === "integer" || type === "number");
  if (!isNumeric || !choices.some(isLongNumber)) return schema;
  return { ...rest, description: `${description} One of: ${choices.map(String).join(", ")}.`.trim() };
}
