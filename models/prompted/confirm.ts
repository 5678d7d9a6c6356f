// No rule can tell a call from an example of one in every language, so the model is asked which it wrote.
import type { Generate, GenerateContext, Prompt, PromptTool, ProposedCall } from "../../core/define/model.ts";
import type { ToolSpec } from "../../core/journal/spec.ts";

const QUESTION =
  "[Your reply has both words and a tool call, and nothing has run yet. Reply with one word: RUN if you meant to make the call now, or EXAMPLE if you were only showing it.]";

/** Whether a call could change anything. A tool that is not on offer may still exist, if the agent searches its tools. */
export function mayHaveEffect({ tools }: Prompt, call: ProposedCall): boolean {
  const tool: (PromptTool & Partial<ToolSpec>) | undefined = tools.find(({ name }) => name === call.tool);
  // A script, a handoff and a wake-up are `read` tools, but each leads to more.
  return !call.cutOff && (tool?.effect !== "read" || tool.runs !== undefined || tool.wakes === true);
}

/** What the model meant by the calls in `written`, or undefined if it does not say. `generate` reads prompted calls. */
export async function askIntent(
  generate: Generate,
  { prompt, written, context }: { prompt: Prompt; written: string; context: GenerateContext },
): Promise<"run" | "example" | undefined> {
  const messages: Prompt["messages"] = [
    ...prompt.messages,
    { role: "assistant", model: "", parts: [{ type: "text", text: written }] },
    { role: "user", parts: [{ type: "text", text: QUESTION }] },
  ];
  const { parts, stop, usage } = await generate({ ...prompt, messages }, { ...context, onDelta: () => {} });
  context.onProbe?.(usage);
  if (stop === "blocked") return undefined;
  const words = parts.map((part) => (part.type === "text" ? part.text : "")).join("");
  // Some models answer by writing the call again, alone.
  if (!words.trim()) return parts.some((part) => part.type === "call") ? "run" : undefined;
  if (/\bexample\b/i.test(words)) return /\bRUN\b/.test(words) ? undefined : "example";
  return /^\W*run\b/i.test(words) ? "run" : undefined;
}
