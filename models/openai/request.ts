import type { JsonObject } from "../../core/base/json.ts";
import type { Prompt, PromptTool } from "../../core/define/model.ts";
import { outputInstruction, toolChoiceInstruction, withoutUnusableTools } from "../as-text.ts";
import { strictSchema } from "../output-schema.ts";
import { toolSchema } from "../tool-schema.ts";
import { wireName } from "../wire-names.ts";
import { toMessages } from "./messages.ts";
import type { OpenAISettings } from "./settings.ts";

export function toRequest(original: Prompt, settings: OpenAISettings): JsonObject {
  const { profile, options } = settings;
  const prompt = withoutUnusableTools(original);
  const { tools, toolChoice, output } = prompt;
  // Some servers accept `tool_choice` and `response_format` and ignore them, so both are also put in words.
  const system = [prompt.system, outputInstruction(output), toolChoiceInstruction(toolChoice)]
    .filter((text) => /\S/.test(text))
    .join("\n\n");
  const enforces = profile.structuredOutput === "with-tools" || (profile.structuredOutput === "alone" && !tools[0]);
  const strict = enforces && output ? strictSchema(output) : undefined;

  return {
    model: settings.id,
    messages: toMessages(system, prompt.messages, settings),
    stream: true,
    ...(profile.streamUsage && { stream_options: { include_usage: true } }),
    [profile.maxTokensField]: settings.maxTokens,
    ...(options.temperature !== undefined && { temperature: options.temperature }),
    ...(tools.length > 0 && {
      tools: tools.map((tool) => toTool(tool, settings)),
      ...(profile.toolChoice && forcedChoice(toolChoice)),
    }),
    ...(strict && {
      response_format: {
        type: "json_schema",
        json_schema: { name: "answer", schema: strict.schema, strict: strict.allRequired },
      },
    }),
    ...fieldsOf(settings, tools.length > 0),
  };
}

function fieldsOf({ options: { requestFields = {} }, profile }: OpenAISettings, hasTools: boolean): JsonObject {
  if (!hasTools || profile.effortWithTools === "kept") return requestFields;
  const { reasoning_effort: _, ...others } = requestFields;
  return profile.effortWithTools === "none" ? { ...others, reasoning_effort: "none" } : others;
}

function toTool({ name, description, schema }: PromptTool, { profile }: OpenAISettings): JsonObject {
  return { type: "function", function: { name: wireName(name), description, parameters: toolSchema(schema, profile) } };
}

function forcedChoice(choice: Prompt["toolChoice"]): JsonObject {
  if (typeof choice === "string") return choice === "required" ? { tool_choice: choice } : {};
  return { tool_choice: { type: "function", function: { name: wireName(choice.tool) } } };
}
