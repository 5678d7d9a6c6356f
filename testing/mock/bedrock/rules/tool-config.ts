import type { JsonObject } from "../../../../core/base/json.ts";
import { subschemas } from "../../subschemas.ts";
import { refuse } from "../../wire-error.ts";
import { refuseAsModel, refuseField } from "../errors.ts";
import type { Family } from "../families.ts";
import type { Converse } from "../shape.ts";

export function checkToolConfig({ toolConfig, messages }: Converse, family: Family, streaming: boolean): void {
  if (!toolConfig) {
    if (messages.some(({ content }) => content.some((block) => block.toolUse ?? block.toolResult))) {
      refuse("The toolConfig field must be defined when using toolUse and toolResult content blocks.");
    }
    return;
  }
  if (!family.tools) refuse("This model doesn't support tool use.");
  if (streaming && !family.streamsTools) refuse("This model doesn't support tool use in streaming mode.");

  const names = new Set<string>();
  for (const [n, { toolSpec }] of toolConfig.tools.entries()) {
    if (!toolSpec) continue;
    if (names.has(toolSpec.name)) refuse(`The tool ${toolSpec.name} is already defined at toolConfig.tools.${n}.`);
    names.add(toolSpec.name);
    const schema = toolSpec.inputSchema.json;
    if (schema.type !== "object") {
      refuse(`The value at toolConfig.tools.${n}.toolSpec.inputSchema.json.type must be one of the following: object.`);
    }
    if (family.claude) checkClaudeSchema(schema as JsonObject, `tools.${n}.custom.input_schema`);
  }

  const [choice = "auto"] = Object.keys(toolConfig.toolChoice ?? {});
  if (!family.toolChoices.includes(choice)) {
    if (family.claude) refuseAsModel('tool_choice: type "tool" and "any" are not supported for this model.');
    refuseField(`toolConfig.toolChoice.${choice}`);
  }
  const forced = toolConfig.toolChoice?.tool?.name;
  if (forced !== undefined && !names.has(forced)) {
    refuse(`The tool ${forced} named at toolConfig.toolChoice.tool is not defined in toolConfig.tools.`);
  }
}

function checkClaudeSchema(schema: JsonObject, path: string): void {
  if (schema.oneOf ?? schema.allOf ?? schema.anyOf) {
    refuseAsModel(`${path}: input_schema does not support oneOf, allOf, or anyOf at the top level`);
  }
  if (Object.keys(schema.properties ?? {}).some((name) => !/^[\w.-]{1,64}$/.test(name))) {
    refuseAsModel(`${path}.properties: Property keys should match pattern '^[a-zA-Z0-9_.-]{1,64}$'`);
  }
  if ([...subschemas(schema)].some(({ items }) => Array.isArray(items))) {
    refuseAsModel(`${path}: JSON schema is invalid. It must match JSON Schema draft 2020-12.`);
  }
}
