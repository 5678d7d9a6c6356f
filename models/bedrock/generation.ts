import { clip } from "../../core/base/text.ts";
import { type Generation, ModelError, type Prompt } from "../../core/define/model.ts";
import { UnusableResponseError } from "../provider-errors.ts";
import { blocked, cutOff, endingFor, estimatedUsage } from "../replies.ts";
import { withToolNames } from "../wire-names.ts";
import { BLOCKED } from "./guardrail.ts";
import type { Reply } from "./reply.ts";
import type { BedrockSettings } from "./settings.ts";

export function toGeneration(reply: Reply, prompt: Prompt, settings: BedrockSettings): Generation {
  const parts = withToolNames(reply.parts, prompt.tools);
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
  if (stopReason === undefined) throw cutStream();
  if (stopReason === "guardrail_intervened") return intervention(reply, settings);
  const known = endingFor(stopReason, parts);
  if (known) return known;
  // Bedrock uses the same stop reasons for all its models, so an unknown one cannot be taken for a normal end.
  throw new UnusableResponseError(`Bedrock stopped for an unknown reason: ${JSON.stringify(clip(stopReason, 80))}.`);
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
