import { isJsonObject, type Json } from "../../../../core/base/json.ts";
import { jsonOrText } from "../../exchange.ts";
import { subschemas } from "../../subschemas.ts";
import { refuse } from "../../wire-error.ts";
import { refuseAsModel, refuseField } from "../errors.ts";
import type { Family } from "../families.ts";
import type { Converse } from "../shape.ts";

const UNSUPPORTED = ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "maxItems"];
const MOST_OPTIONAL = 24;

export function checkStructuredOutput({ outputConfig, toolConfig }: Converse, family: Family): void {
  if (outputConfig?.textFormat) {
    if (family.claude === 4.7 || family.claude === 4.8)
      refuseAsModel("output_config.format: Extra inputs are not permitted");
    if (!family.structured) refuseField("outputConfig");
    const schema = jsonOrText(outputConfig.textFormat.structure.jsonSchema.schema);
    if (!isJsonObject(schema)) refuse("The schema at outputConfig.textFormat.structure.jsonSchema is not valid JSON.");
    checkStrict(schema, "output_config.format.schema");
  }
  let strict = 0;
  for (const [n, { toolSpec }] of toolConfig?.tools.entries() ?? []) {
    if (!toolSpec?.strict) continue;
    if (!family.structured) refuseField("strict");
    if (++strict > 20) refuseAsModel("Too many strict tools. The maximum number of strict tools supported is 20.");
    checkStrict(toolSpec.inputSchema.json, `tools.${n}.custom`);
  }
}

function checkStrict(root: Json, path: string): void {
  const optional = [...subschemas(root)].flatMap(({ properties, required }) =>
    Object.keys(properties ?? {}).filter((name) => ![required].flat().includes(name)),
  );
  if (optional.length > MOST_OPTIONAL) {
    refuseAsModel("The compiled grammar is too large, which would cause performance issues. Simplify your schemas.");
  }
  for (const schema of subschemas(root)) {
    if ([schema.type].flat().includes("object") && schema.additionalProperties !== false) {
      refuseAsModel(`${path}: For 'object' type, 'additionalProperties' must be explicitly set to false`);
    }
    const keyword = UNSUPPORTED.find((name) => name in schema);
    if (keyword) refuseAsModel(`${path}: For '${schema.type}' type, property '${keyword}' is not supported`);
    if (Number(schema.minItems) > 1) {
      refuseAsModel(`${path}: For 'array' type, 'minItems' values other than 0 or 1 are not supported`);
    }
  }
}
