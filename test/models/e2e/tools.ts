import { defineTool } from "outlast";
import { z } from "zod";

/** A tool that returns `result`, and the notes that it was called with. */
export function noteTool(result: unknown = "Noted.") {
  const notes: string[] = [];
  const note = defineTool({
    description: "Writes a note.",
    input: z.object({ text: z.string() }),
    effect: "idempotent",
    run: ({ text }) => {
      notes.push(text);
      return result;
    },
  });
  return { tools: { note }, notes };
}

export const callNote = (text: string) => ({ calls: [{ tool: "note", input: { text } }] });
export const writeNote = (text: string) =>
  `\`\`\`tool_call\n${JSON.stringify({ name: "note", arguments: { text } })}\n\`\`\``;
