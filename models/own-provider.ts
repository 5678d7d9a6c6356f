import type { Generate, Prompt } from "../core/define/model.ts";
import { outputInstruction, toolChoiceInstruction } from "./as-text.ts";
import type { Adapter } from "./refusals/adapter.ts";

/** Which of a prompt's demands the provider is given to enforce. The others are put in words. */
interface OwnProfile {
  output: boolean;
  toolChoice: boolean;
}

/** For a model that brings its own `generate`. */
export function ownAdapter(generate: Generate): Adapter<OwnProfile> {
  return {
    profile: { output: true, toolChoice: true },
    setByUser: {},
    changes: { outputInWords: { output: false }, choiceInWords: { toolChoice: false } },
    keepsText: true,
    request: fitted,
    generate: (prompt, context, profile) => generate(fitted(prompt, profile), context),
  };
}

function fitted(original: Prompt, profile: OwnProfile): Prompt {
  let prompt = original;
  const saying = (text: string): string => `${prompt.system}\n\n${text}`.trimStart();
  if (!profile.output && prompt.output) {
    prompt = { ...prompt, system: saying(outputInstruction(prompt.output)), output: undefined };
  }
  if (!profile.toolChoice && prompt.toolChoice !== "auto" && prompt.toolChoice !== "none") {
    prompt = { ...prompt, system: saying(toolChoiceInstruction(prompt.toolChoice)), toolChoice: "auto" };
  }
  return prompt;
}
