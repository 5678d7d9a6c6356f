import { isJsonObject, type Json, type JsonObject } from "../../core/base/json.ts";
import type { Prompt, PromptMessage } from "../../core/define/model.ts";
import { callsAsText } from "../as-text.ts";
import { target, toolSchema } from "../tool-schema.ts";

const KEPT = /^(type|required|description)$/;
/** Rules that are short enough to put in words. A pattern is not among them: validation reports it if it is broken. */
const QUOTED =
  /^(format|default|enum|const|multipleOf|uniqueItems|(min|max)(imum|Length|Items)|exclusiveM(in|ax)imum)$/;
/** Inlining references can make a schema exponentially larger. */
const MOST_INLINED = 200;

const plain = new WeakMap<JsonObject, JsonObject>();

/** Drops the reasoning and signatures of the first `count` messages. */
export function withoutReasoning(prompt: Prompt, count = prompt.messages.length): Prompt {
  const messages = prompt.messages.map((message, index): PromptMessage => {
    if (message.role === "user" || index >= count) return message;
    const parts = message.parts
      .filter((part) => part.type !== "reasoning")
      .map((part) => (part.opaque ? { ...part, opaque: undefined } : part));
    return { ...message, parts };
  });
  return { ...prompt, messages };
}

export function withResultsAsText(prompt: Prompt): Prompt {
  const messages = prompt.messages.map((message): PromptMessage => {
    if (message.role === "assistant") return message;
    const parts = message.parts.map((part) =>
      part.type === "result" && isJsonObject(part.content) ? { ...part, content: JSON.stringify(part.content) } : part,
    );
    return { ...message, parts };
  });
  return { ...prompt, messages };
}

export function withHistoryAsText(prompt: Prompt): Prompt {
  return { ...prompt, messages: prompt.messages.map(callsAsText) };
}

export function withPlainSchemas(prompt: Prompt): Prompt {
  return { ...prompt, tools: prompt.tools.map((tool) => ({ ...tool, schema: plainSchema(tool.schema) })) };
}

/** The tools stay if `toolChoice` could not be met without them. Otherwise the model is told `notice`. */
export function withoutTools(prompt: Prompt, names: string[], notice: string): Prompt {
  const { toolChoice } = prompt;
  const tools = prompt.tools.filter(({ name }) => !names.includes(name));
  const isNeeded =
    typeof toolChoice === "object" ? names.includes(toolChoice.tool) : toolChoice === "required" && tools.length === 0;
  if (isNeeded || tools.length === prompt.tools.length) return prompt;
  return { ...prompt, tools, system: `${prompt.system}\n\n${notice}`.trimStart() };
}

/** A tool's schema in the few keywords that every provider takes. It accepts all that the original does, and more. */
function plainSchema(schema: JsonObject): JsonObject {
  const result = plain.get(schema) ?? simplified(toolSchema(schema, { plainArgumentNames: false }));
  plain.set(schema, result);
  return result;
}

function simplified(root: JsonObject): JsonObject {
  let inlined = 0;

  function simplify(node: Json | undefined, within: Json[]): JsonObject {
    if (!isJsonObject(node)) return {};
    const { $ref, ...own } = node;
    const referred = target($ref, root);
    if (isJsonObject(referred)) {
      const stops = within.includes(referred) || ++inlined > MOST_INLINED;
      return stops ? { type: referred.type ?? "object" } : simplify({ ...referred, ...own }, [...within, referred]);
    }
    const result: JsonObject = {};
    const rules: string[] = [];
    for (const [key, value] of Object.entries(own)) {
      if (KEPT.test(key)) result[key] = value;
      else if (key === "enum" && [value].flat().every((member) => typeof member === "string")) result.enum = value;
      else if (key === "items") result.items = simplify(own.prefixItems ? {} : value, within);
      else if ((key === "anyOf" || key === "oneOf") && Array.isArray(value)) {
        result.anyOf = value.map((branch) => simplify(branch, within));
      } else if (key === "properties" && isJsonObject(value)) {
        const fields = Object.entries(value).map(([name, field]) => [name, simplify(field, within)]);
        result.properties = Object.fromEntries(fields);
      } else if (QUOTED.test(key)) rules.push(`${key}: ${JSON.stringify(value)}`);
    }
    if (rules.length > 0) result.description = `${result.description ?? ""} (${rules.join(", ")})`.trimStart();
    return result;
  }

  return simplify(root, [root]);
}
