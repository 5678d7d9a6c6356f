// Plainer forms of a prompt, which suit any provider.
import { isJsonObject } from "../../core/base/json.ts";
import type { Prompt, PromptMessage } from "../../core/define/model.ts";
import { retold } from "../as-text.ts";
import { plainSchema } from "./plain-schema.ts";

/** Drops the reasoning and signatures of the first `count` messages. */
export function withoutReasoning(prompt: Prompt, count = prompt.messages.length): Prompt {
  const messages = prompt.messages.map((message, index): PromptMessage => {
    if (message.role === "user" || index >= count) return message;
    const parts = message.parts
      .filter((part) => part.type !== "reasoning")
      .map((part) => (part.type === "call" && part.opaque ? { ...part, opaque: undefined } : part));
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
  return { ...prompt, messages: prompt.messages.map(retold) };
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
