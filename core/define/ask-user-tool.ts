import { z } from "zod";
import type { AnyTool, Tool, ToolOptions } from "./tool.ts";

const words = (length: number): z.ZodString => z.string().regex(/\S/).max(length);

const QUESTION = z.object({
  question: words(4000).describe("One question, in the user's language."),
  choices: z.array(words(500)).max(50).optional().describe("Answers to offer. The user may write another."),
});

const DESCRIPTION =
  "Ask the user a question, and wait for the answer. Use it when you cannot go on without a fact or a choice of theirs.";

export interface AskUserToolOptions extends Pick<ToolOptions<typeof QUESTION, unknown>, "check" | "requestTimeout"> {
  /** Tells the model when to ask. Default: when it cannot go on without the answer. */
  description?: string;
}

/** A tool that puts a question to the conversation's owner, whose next message answers it. The wait holds no worker. */
export function askUserTool(options: AskUserToolOptions = {}): Tool<typeof QUESTION> & { asksUser: true } {
  return {
    ...options,
    description: options.description ?? DESCRIPTION,
    input: QUESTION,
    effect: "read",
    asksUser: true,
  };
}

export function asksUser(tool: AnyTool): boolean {
  return (tool as { asksUser?: true }).asksUser === true;
}
