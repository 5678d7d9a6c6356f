import { type Generation, ModelError, type Prompt } from "../../core/model.ts";
import { clip } from "../../core/text.ts";
import { blocked, cutOff } from "../endings.ts";
import { estimatedUsage } from "../estimated-usage.ts";
import { toolNamed } from "../wire-names.ts";
import { BLOCKED } from "./guardrail.ts";
import type { Reply } from "./reply.ts";
import type { BedrockSettings } from "./settings.ts";

export function toGeneration(reply: Reply, prompt: Prompt, settings: BedrockSettings): Generation {
  const parts = reply.parts.map((part) =>
    part.type === "call" ? { ...part, tool: toolNamed(part.tool, prompt.tools) } : part,
  );
  return {
    ...ending({ ...reply, parts }, settings),
    usage: {
      inputTokens: reply.usage?.inputTokens ?? 0,
      outputTokens: reply.usage?.outputTokens ?? 0,
      cacheReadTokens: reply.usage?.cacheReadInputTokens ?? 0,
      cacheWriteTokens: reply.usage?.cacheWriteInputTokens ?? 0,
    },
    ...(!reply.usage && estimatedUsage(prompt, parts)),
  };
}

function ending(reply: Reply, settings: BedrockSettings): Omit<Generation, "usage"> {
  const { parts, stopReason } = reply;
  switch (stopReason) {
    // The reason and the blocks can disagree on whether there are calls, and the blocks decide.
    case "end_turn":
    case "tool_use":
    case "stop_sequence":
      return { stop: "end", parts };
    case "max_tokens":
      return cutOff(parts);
    case "content_filtered":
      return blocked();
    case "guardrail_intervened":
      return intervention(reply, settings);
    case "model_context_window_exceeded":
      throw new ModelError("overflow", "The reply ran past the model's context window.");
    case "malformed_tool_use":
    case "malformed_model_output":
      throw new ModelError("malformed", `Bedrock could not read the model's reply (${stopReason}).`);
    case undefined:
      throw cutStream();
    default:
      throw new ModelError(
        "rejected",
        `Bedrock stopped for an unknown reason: ${JSON.stringify(clip(stopReason, 80))}.`,
      );
  }
}

function intervention({ parts, usage, guardrail }: Reply, { maxTokens }: BedrockSettings): Omit<Generation, "usage"> {
  // The outcome comes with the usage, in a stream's last event.
  if (!usage && !guardrail) throw cutStream();
  if (guardrail !== "masked") {
    const text = parts.map((part) => (part.type === "text" ? part.text : "")).join("");
    return blocked(text.trim() ? text : BLOCKED);
  }
  // This stop reason hides the model's own.
  const wasCut = (usage?.outputTokens ?? 0) >= maxTokens;
  return { ...(wasCut ? cutOff(parts) : { stop: "end", parts }), masked: true };
}

function cutStream(): ModelError {
  return new ModelError("unavailable", "Bedrock's response ended before the reply was complete.");
}
