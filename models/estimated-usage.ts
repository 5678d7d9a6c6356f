import { jsonBytes } from "../core/base/json.ts";
import type { Generation, Prompt } from "../core/define/model.ts";
import { BYTES_PER_TOKEN } from "../core/journal/context.ts";
import { NO_USAGE } from "../core/journal/usage.ts";

/** For a reply that came with no token counts. Counting it as nothing would switch off the budgets. */
export function estimatedUsage(prompt: Prompt, parts: Generation["parts"]): Pick<Generation, "usage" | "warnings"> {
  const read = prompt.messages.flatMap((message) =>
    message.parts.map((part) => (part.type === "file" ? part.name : part.type === "result" ? part.content : part)),
  );
  const tokensIn = (value: unknown): number => Math.ceil(jsonBytes(value) / BYTES_PER_TOKEN);
  return {
    usage: {
      ...NO_USAGE,
      inputTokens: tokensIn([prompt.system, prompt.tools, read]),
      outputTokens: tokensIn(parts),
      estimated: true,
    },
    warnings: ["The provider reported no token usage, so it is estimated from the length of the text."],
  };
}
