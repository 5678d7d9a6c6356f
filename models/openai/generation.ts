import type { JsonObject } from "../../core/json.ts";
import type { Generation, Prompt } from "../../core/model.ts";
import { estimatedUsage } from "../estimated-usage.ts";
import { toolNamed } from "../wire-names.ts";
import { endingOf } from "./ending.ts";
import type { Reply } from "./reply.ts";
import { promptTokensOf } from "./usage.ts";

/** Prose takes four or five characters a token, and JSON fewer. */
const MOST_CHARACTERS_A_TOKEN = 6.5;
const SHORTEST_CHECKED = 8000;

export function toGeneration(reply: Reply, prompt: Prompt, request: JsonObject): Generation {
  const parts = reply
    .finish()
    .map((part) => (part.type === "call" ? { ...part, tool: toolNamed(part.tool, prompt.tools) } : part));
  const [ending, { usage }] = [endingOf(reply, parts, request), reply];
  if (!usage) return { ...ending, ...estimatedUsage(prompt, parts) };
  const warning = droppedContext(request, promptTokensOf(usage));
  return { ...ending, usage, ...(warning && { warnings: [warning] }) };
}

/** Ollama cuts a prompt down to its window and answers 200. The token count is the only sign. */
function droppedContext(request: JsonObject, promptTokens: number): string | undefined {
  let characters = 0;
  for (const { content } of request.messages as JsonObject[])
    if (typeof content === "string") characters += content.length;
  if (promptTokens === 0 || characters < Math.max(SHORTEST_CHECKED, promptTokens * MOST_CHARACTERS_A_TOKEN)) return;
  return (
    `The server counted ${promptTokens} tokens in a prompt of ${characters} characters, so it seems to drop context. ` +
    "Set contextWindow to the server's real window, or raise that (for Ollama, with OLLAMA_CONTEXT_LENGTH)."
  );
}
