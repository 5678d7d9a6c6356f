import type { JsonObject } from "../../core/base/json.ts";
import type { Generation, Prompt } from "../../core/define/model.ts";
import { estimatedUsage } from "../estimated-usage.ts";
import { toolNamed } from "../wire-names.ts";
import { endingOf } from "./ending.ts";
import type { Reply } from "./reply.ts";

export function toGeneration(reply: Reply, prompt: Prompt, request: JsonObject): Generation {
  const parts = reply
    .finish()
    .map((part) => (part.type === "call" ? { ...part, tool: toolNamed(part.tool, prompt.tools) } : part));
  const [ending, { usage }] = [endingOf(reply, parts, request), reply];
  return usage ? { ...ending, usage } : { ...ending, ...estimatedUsage(prompt, parts) };
}
