// No rule can tell a call from an example of one in every language, so the model is asked which it wrote.
import type { Generate, GenerateContext, Prompt, PromptTool, ProposedCall } from "../../core/define/model.ts";
import type { ToolSpec } from "../../core/journal/spec.ts";

const QUESTION =
  "[Your reply has both words and a tool call, and nothing has run yet. Reply with one word: RUN if you meant to make the call now, or EXAMPLE if you were only showing it.]";
/** The word comes first, or ends the reply as a phrase of its own, as in "Yes, RUN." */
const SAYS_RUN = /^\W*run\b|[.,:!\n][\s"'*`]*run[\s"'*`.!]*$/i;
const NO_EXAMPLE = /(?:\bnot|n['’]t)(?: \w+){0,3} example\b/gi;

interface Question {
  prompt: Prompt;
  /** The whole reply, which has `calls` in it. */
  written: string;
  calls: readonly ProposedCall[];
  context: GenerateContext;
}

/** Whether a call could change anything. A tool that is not on offer may still exist, if the agent searches its tools. */
export function mayHaveEffect({ tools }: Prompt, call: ProposedCall): boolean {
  const tool: (PromptTool & Partial<ToolSpec>) | undefined = tools.find(({ name }) => name === call.tool);
  // A script, a handoff and a wake-up are `read` tools, but each leads to more.
  return !call.cutOff && (tool?.effect !== "read" || tool.runs !== undefined || tool.wakes === true);
}

/** What the model meant by the calls in `written`, or undefined if it does not say. `generate` reads prompted calls. */
export async function askIntent(
  generate: Generate,
  { prompt, written, calls, context }: Question,
): Promise<"run" | "example" | undefined> {
  const messages: Prompt["messages"] = [
    ...prompt.messages,
    { role: "assistant", model: "", parts: [{ type: "text", text: written }] },
    { role: "user", parts: [{ type: "text", text: QUESTION }] },
  ];
  // With `output`, the system prompt would demand JSON where the question asks for a word.
  const { output: _, ...rest } = prompt;
  const { parts, stop, usage } = await generate({ ...rest, messages }, { ...context, onDelta: () => {} });
  context.onProbe?.(usage);
  if (stop === "blocked") return undefined;
  const words = parts.map((part) => (part.type === "text" ? part.text : "")).join("");
  const isRepeated = (call: ProposedCall): boolean =>
    parts.some((part) => part.type === "call" && part.tool === call.tool && part.arguments === call.arguments);
  // Some models answer by writing the calls again, alone. One that is left out or changed may have been an example.
  if (!words.trim()) return calls.every(isRepeated) ? "run" : undefined;
  const saysRun = SAYS_RUN.test(words);
  if (!/\bexample\b/i.test(words.replace(NO_EXAMPLE, ""))) return saysRun ? "run" : undefined;
  return saysRun || /\bRUN\b/.test(words) ? undefined : "example";
}
