import type { Generate, ModelOptions } from "../core/model.ts";
import { correctPlainTextCalls, withPromptedTools } from "./prompted/index.ts";
import { NoToolsError } from "./provider-errors.ts";

/** `"auto"` starts native, and changes to prompted tools for good once the provider says that it has none. */
export function withToolCalling(generate: Generate, mode: NonNullable<ModelOptions["toolCalling"]>): Generate {
  const native = correctPlainTextCalls(generate);
  const prompted = withPromptedTools(generate);
  if (mode !== "auto") return mode === "native" ? native : prompted;

  let hasTools = true;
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
