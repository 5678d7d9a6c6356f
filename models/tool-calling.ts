import type { Generate, ModelOptions } from "../core/model.ts";
import { withoutLeakedReasoning } from "./leaked-reasoning.ts";
import { correctPlainTextCalls, withPromptedTools } from "./prompted/index.ts";
import { NoToolsError } from "./provider-errors.ts";

type Mode = NonNullable<ModelOptions["toolCalling"]>;

/** `"auto"` starts as the profile says, and changes to prompted tools for good once the provider says it has none. */
export function withToolCalling(generate: Generate, mode: Mode, profileHasTools: boolean): Generate {
  const native = correctPlainTextCalls(withoutLeakedReasoning(generate));
  const prompted = withPromptedTools(generate);
  if (startsPrompted(mode, profileHasTools)) return prompted;
  if (mode === "native") return native;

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

export function startsPrompted(mode: Mode, profileHasTools: boolean): boolean {
  return mode === "prompt" || (mode === "auto" && !profileHasTools);
}
