import type { Generate, ModelOptions } from "../core/model.ts";
import { correctPlainTextCalls, withPromptedTools } from "./prompted/index.ts";
import { NoToolsError } from "./provider-errors.ts";

/** `"auto"` starts as the profile says, and changes to prompted tools for good once the provider says it has none. */
export function withToolCalling(
  generate: Generate,
  mode: NonNullable<ModelOptions["toolCalling"]>,
  profileHasTools: boolean,
): Generate {
  const native = correctPlainTextCalls(generate);
  const prompted = withPromptedTools(generate);
  if (mode !== "auto") return mode === "native" ? native : prompted;

  let hasTools = profileHasTools;
  return async (prompt, context) => {
    if (!hasTools) return prompted(prompt, context);
    try {
      return await native(prompt, context);
    } catch (error) {
      if (!(error instanceof NoToolsError)) throw error;
      hasTools = false;
      return prompted(prompt, context);
    }
  };
}
