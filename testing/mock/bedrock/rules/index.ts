import { isJsonObject, type Json } from "../../../../core/base/json.ts";
import { jsonOrText } from "../../exchange.ts";
import { subschemas } from "../../subschemas.ts";
import { Refusal, refuse } from "../../wire.ts";
import { refuseAsModel, refuseField } from "../errors.ts";
import type { Family } from "../families.ts";
import type { Block, Converse } from "../shape.ts";
import { checkMedia, checkMessages } from "./messages.ts";
import { checkReasoning } from "./reasoning.ts";
import { checkToolConfig, checkToolHistory } from "./tools.ts";

/** Throws a Refusal for the first rule that a well-shaped request breaks. The real order is not known. */
export function checkRules(body: Converse, family: Family, streaming: boolean): void {
  checkToolConfig(body, family, streaming);
  checkMessages(body, family);
  checkToolHistory(body, family);
  checkMedia(body, family);
  checkCachePoints(body, family);
  checkReasoning(body, family);
  checkSampling(body, family);
  checkStructuredOutput(body, family);
}

function checkSampling({ inferenceConfig = {} }: Converse, family: Family): void {
  const { maxTokens = 0, temperature, topP } = inferenceConfig;
  if (maxTokens > family.maxTokens) {
    refuse(`The maximum tokens you requested exceeds the model limit of ${family.maxTokens}.`);
  }
  if (temperature === undefined) return;
  if (family.sampling === "none") {
    if (family.claude) refuseAsModel("`temperature` is deprecated for this model.");
    refuseField("temperature");
  }
  if (family.sampling === "either" && topP !== undefined) {
    refuseAsModel("`temperature` and `top_p` cannot both be specified for this model. Please use only one.");
  }
}

function checkCachePoints({ toolConfig, system = [], messages }: Converse, family: Family): void {
  const lists: [string, Block[]][] = [
    ["toolConfig/tools", toolConfig?.tools ?? []],
    ["system", system],
    ...messages.map(({ content }, n): [string, Block[]] => [`messages/${n}/content`, content]),
  ];
  const ttls: string[] = [];
  for (const [path, blocks] of lists) {
    for (const [m, { cachePoint }] of blocks.entries()) {
      if (!cachePoint) continue;
      ttls.push(cachePoint.ttl ?? "5m");
      if (family.cacheMinimum === undefined) {
        throw new Refusal(403, "You invoked an unsupported model or your request did not allow prompt caching.");
      }
      const before = blocks[m - 1];
      if (!before || before.cachePoint || before.document || before.video) {
        refuse("There is nothing available to cache. Please remove the invalid cache point and try again.");
      }
      if (!family.cachesTools && (path === "toolConfig/tools" || before.toolUse || before.toolResult)) {
        refuseAsModel(
          `Malformed input request: #/${path}/${m}: extraneous key [cachePoint] is not permitted, please reformat your input and try again.`,
        );
      }
      if (before.reasoningContent) refuse("Cache point cannot be inserted after reasoning block.");
    }
  }
  if (ttls.length > 4) refuse(`A maximum of 4 blocks with cache_control may be provided. Found ${ttls.length}.`);
  if (ttls.includes("5m") && ttls.lastIndexOf("1h") > ttls.indexOf("5m")) {
    refuseAsModel("a ttl='1h' cache_control block must not come after a ttl='5m' cache_control block.");
  }
}

const UNSUPPORTED = ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "maxItems"];
const MOST_OPTIONAL = 24;

function checkStructuredOutput({ outputConfig, toolConfig }: Converse, family: Family): void {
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
