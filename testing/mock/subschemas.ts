import { isJsonObject, type Json, type JsonObject } from "../../core/base/json.ts";

const NAMED = ["properties", "patternProperties", "$defs", "definitions"];
const NESTED = ["items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf", "not"];

/** A JSON Schema and every schema inside it. A property that is named like a keyword is not taken for one. */
export function* subschemas(schema: Json | undefined): Generator<JsonObject> {
  if (!isJsonObject(schema)) return;
  yield schema;
  const named = NAMED.flatMap((keyword) => Object.values<Json>(Object(schema[keyword])));
  for (const inner of [...named, ...NESTED.flatMap((keyword) => schema[keyword])]) yield* subschemas(inner);
}
