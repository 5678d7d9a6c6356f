import type { PromptMessage } from "../core/define/model.ts";
import { outputOf } from "../models/ai-sdk/messages.ts";

/** A conversation as the AI SDK shows it to a tool, without reasoning, files or what Outlast has added. */
export function toModelMessages(messages: PromptMessage[]): object[] {
  const names = new Map<string, string>();
  return messages.flatMap(({ role, parts }) => {
    const [results, content]: [object[], object[]] = [[], []];
    for (const part of parts) {
      if (part.type === "text" && !part.aside) content.push({ type: "text", text: part.text });
      else if (part.type === "call") {
        names.set(part.id, part.tool);
        content.push({ type: "tool-call", toolCallId: part.id, toolName: part.tool, input: part.input });
      } else if (part.type === "result") {
        results.push({
          type: "tool-result",
          toolCallId: part.id,
          toolName: names.get(part.id),
          output: outputOf(part),
        });
      }
    }
    const both = [
      { role: "tool", content: results },
      { role, content },
    ];
    // The journal's entries are shared with other calls, and the tool may change what it is given.
    return structuredClone(both.filter((message) => message.content.length > 0));
  });
}
