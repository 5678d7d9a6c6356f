import { isJsonObject, type JsonObject } from "../../../core/base/json.ts";
import { jsonOrText } from "../exchange.ts";
import { subschemas } from "../subschemas.ts";
import { refuse } from "../wire.ts";
import type { Chat, Message } from "./shape.ts";

/** The rules of every flavour: what any of the servers refuses about the protocol itself. */
export function checkRules(chat: Chat): void {
  if (chat.stream_options && !chat.stream) {
    refuse("The 'stream_options' parameter is only allowed when 'stream' is enabled.");
  }
  checkTools(chat);
  checkHistory(chat.messages);
  const format = chat.response_format;
  if (format?.type === "json_schema" && format.json_schema.strict) {
    checkStrict(format.json_schema.schema, `response_format '${format.json_schema.name}'`);
  }
}

function checkTools(chat: Chat): void {
  for (const field of ["tool_choice", "parallel_tool_calls"] as const) {
    if (chat[field] !== undefined && !chat.tools) refuse(`'${field}' is only allowed when 'tools' are specified.`);
  }
  const names = new Set<string>();
  for (const { name, parameters, strict } of chat.tools?.map((tool) => tool.function) ?? []) {
    if (names.has(name)) refuse(`Duplicate function declaration found: ${name}`);
    names.add(name);
    if (parameters && parameters.type !== "object") {
      refuse(`Invalid schema for function '${name}': schema must be a JSON Schema of 'type: "object"'.`);
    }
    if (parameters && strict) checkStrict(parameters, `function '${name}'`);
  }
  if (typeof chat.tool_choice === "object" && !names.has(chat.tool_choice.function.name)) {
    refuse(`Invalid value for 'tool_choice': no function named '${chat.tool_choice.function.name}' is in 'tools'.`);
  }
}

function checkHistory(messages: Message[]): void {
  let awaited: string[] = [];
  for (const [n, message] of messages.entries()) {
    if (message.role === "tool") {
      const at = awaited.indexOf(message.tool_call_id);
      if (at < 0) {
        refuse(
          `Invalid parameter: messages with role 'tool' must be a response to a preceding message with 'tool_calls' (messages[${n}]).`,
        );
      }
      awaited.splice(at, 1);
      continue;
    }
    checkAnswered(awaited);
    if (message.role === "assistant") awaited = checkCalls(message, n);
  }
  checkAnswered(awaited);
}

function checkCalls({ content, tool_calls }: Extract<Message, { role: "assistant" }>, n: number): string[] {
  if (content == null && !tool_calls)
    refuse(`Invalid value for 'messages[${n}].content': expected a string, got null.`);
  const ids = tool_calls?.map((call) => call.id) ?? [];
  const repeated = ids.find((id, index) => id && ids.indexOf(id) !== index);
  if (repeated) refuse(`Invalid parameter: duplicate tool call id '${repeated}' in messages[${n}].`);
  if (tool_calls?.some((call) => !isJsonObject(jsonOrText(call.function.arguments)))) {
    refuse(`invalid tool call arguments in messages[${n}]: expected a JSON object`);
  }
  return ids;
}

function checkAnswered(awaited: string[]): void {
  if (awaited.length === 0) return;
  refuse(
    `An assistant message with 'tool_calls' must be followed by tool messages responding to each 'tool_call_id'. The following tool_call_ids did not have response messages: ${awaited.join(", ")}`,
  );
}

function checkStrict(root: JsonObject, where: string): void {
  for (const schema of subschemas(root)) {
    const siblings = Object.keys(schema).filter((keyword) => keyword !== "$ref");
    if (schema.$ref && schema !== root && siblings.length > 0) {
      refuse(`Invalid schema for ${where}: $ref cannot have keywords {'${siblings.join("', '")}'}.`);
    }
    if (![schema.type].flat().includes("object")) continue;
    if (schema.additionalProperties !== false) {
      refuse(`Invalid schema for ${where}: 'additionalProperties' is required to be supplied and to be false.`);
    }
    const optional = Object.keys(schema.properties ?? {}).find((key) => ![schema.required].flat().includes(key));
    if (optional !== undefined) {
      refuse(`Invalid schema for ${where}: 'required' must include every key in properties. Missing '${optional}'.`);
    }
  }
}
