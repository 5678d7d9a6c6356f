import type { JsonObject } from "../../../../core/base/json.ts";
import { subschemas } from "../../subschemas.ts";
import { refuse } from "../../wire.ts";
import { refuseAsModel, refuseField } from "../errors.ts";
import type { Family } from "../families.ts";
import type { Block, Converse, Message } from "../shape.ts";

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

export function checkToolHistory({ messages }: Converse, family: Family): void {
  let awaited: string[] = [];
  let turn: Block[] = [];
  for (const [n, message] of messages.entries()) {
    awaited = message.role === "user" ? checkResults(message, n, awaited, family) : checkCalls(message, n, awaited);
    // Neighbours of one role are one turn, so splitting a message does not get round these.
    if (message.role !== messages[n - 1]?.role) turn = [];
    turn.push(...message.content);
    if (!family.textBesideResults) checkAlone(turn, n, "toolResult");
    if (!family.textBesideCalls) checkAlone(turn, n, "toolUse");
  }
  checkAnswered(awaited, messages.length);
}

/** Returns the ids that the next message must answer. A server tool's result is in the same message. */
function checkCalls({ content }: Message, n: number, awaited: string[]): string[] {
  checkAnswered(awaited, n);
  const calls = content.flatMap((block) => block.toolUse ?? []);
  const ids = calls.map((call) => call.toolUseId);
  checkUnique(ids, n, "toolUse");
  const served = calls.filter((call) => call.type === "server_tool_use").map((call) => call.toolUseId);
  if (content.some(({ toolResult }) => toolResult && !served.includes(toolResult.toolUseId))) {
    refuse(`Assistant messages cannot contain tool results. Remove the toolResult blocks at messages.${n}.content.`);
  }
  return ids.filter((id) => !served.includes(id));
}

function checkResults({ content }: Message, n: number, awaited: string[], family: Family): string[] {
  if (content.some((block) => block.toolUse)) {
    refuse("User messages cannot contain tool uses. Remove the tool uses and try again.");
  }
  const ids = content.flatMap((block) => block.toolResult?.toolUseId ?? []);
  checkUnique(ids, n, "toolResult");
  if (ids.length > awaited.length) {
    refuse(
      `The number of toolResult blocks at messages.${n}.content exceeds the number of toolUse blocks of previous turn.`,
    );
  }
  checkAnswered(
    awaited.filter((id) => !ids.includes(id)),
    n,
  );
  for (const [m, { toolResult }] of content.entries()) {
    if (toolResult?.status && !family.status) {
      refuse("This model doesn't support the status field. Remove status and try again.");
    }
    const typed = toolResult?.content.findIndex(({ json }) => json && JSON.stringify(json).includes('"__type":')) ?? -1;
    if (typed >= 0) {
      refuse(
        `The format of the value at messages.${n}.content.${m}.toolResult.content.${typed}.json is invalid. Provide a json object for the field and try again.`,
      );
    }
    if (toolResult?.status === "error" && toolResult.content.length === 0) {
      refuse(`The content field at messages.${n}.content.${m}.toolResult cannot be empty when status value is error.`);
    }
  }
  const leading = content.filter((block) => !block.cachePoint).slice(0, ids.length);
  if (family.claude && !leading.every((block) => block.toolResult)) {
    refuseAsModel(
      `messages.${n}: Did not find ${ids.length} \`tool_result\` block(s) at the beginning of this message.`,
    );
  }
  if (family.claude && ids.length > 0 && content.some(({ document }) => document && document.format !== "pdf")) {
    refuseAsModel(
      `messages.${n - 1}: \`tool_use\` ids were found without \`tool_result\` blocks immediately after: ${ids.join(", ")}.`,
    );
  }
  return [];
}

function checkAnswered(missing: string[], n: number): void {
  if (missing.length === 0) return;
  refuse(`Expected toolResult blocks at messages.${n}.content for the following Ids: ${missing.join(", ")}`);
}

function checkUnique(ids: string[], n: number, kind: string): void {
  const repeated = ids.filter((id, index) => ids.indexOf(id) !== index);
  if (repeated.length === 0) return;
  refuse(`The ${kind} blocks at messages.${n}.content contain duplicate Ids: ${repeated.join(", ")}`);
}

function checkAlone(turn: Block[], n: number, kind: "toolUse" | "toolResult"): void {
  const conversational = (block: Block): unknown => block.text ?? block.image ?? block.document ?? block.guardContent;
  if (!turn.some((block) => block[kind]) || !turn.some(conversational)) return;
  const blocks = kind === "toolUse" ? "tool use" : "tool result";
  refuse(`messages.${n}.content: Conversation blocks and ${blocks} blocks cannot be provided in the same turn.`);
}
