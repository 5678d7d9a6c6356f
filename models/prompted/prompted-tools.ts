import type { Generate, Generation, Prompt } from "../../core/define/model.ts";
import { choiceInstruction } from "./instructions.ts";
import { Catalogue } from "./parser/catalogue.ts";
import { PromptedReply } from "./prompted-reply.ts";
import { readReply } from "./read-reply.ts";
import { renderPrompt } from "./render.ts";

/** Gives tools to a model that has no tool calling: they are described in its prompt, and read out of its text. */
export function withPromptedTools(generate: Generate): Generate {
  return async (prompt, context) => {
    const { generation, reply } = await readReply(generate, {
      prompt: renderPrompt(prompt),
      context,
      catalogue: new Catalogue(prompt),
      collect: (onDelta) => new PromptedReply(onDelta, prompt.tools.length > 0),
    });

    const parts: Generation["parts"] = generation.parts.filter((part) => part.type === "reasoning");
    if (reply.reasoning.trim()) parts.push({ type: "reasoning", text: reply.reasoning.trim() });
    if (reply.text) parts.push({ type: "text", text: reply.text });
    if (generation.stop === "blocked") return { ...generation, parts };

    // Some servers parse calls out of the text themselves, even when they were sent no tools.
    const calls = [...reply.calls, ...generation.parts.filter((part) => part.type === "call")];
    const correction = correctionFor(prompt, calls.length > 0, reply.hasInventedResult);
    return {
      ...generation,
      parts: prompt.toolChoice === "none" ? parts : [...parts, ...calls],
      ...(correction && { correction }),
    };
  };
}

function correctionFor(prompt: Prompt, hasCalls: boolean, hasInventedResult: boolean): string | undefined {
  const { toolChoice } = prompt;
  if (hasCalls) return toolChoice === "none" ? `Your call was not run. ${choiceInstruction(prompt)}` : undefined;
  if (hasInventedResult) return "You wrote a tool result yourself, so it was discarded. Call a tool, or just answer.";
  const instruction = toolChoice !== "none" && choiceInstruction(prompt);
  return instruction ? `You made no call. ${instruction}` : undefined;
}
