import type { JsonObject } from "../../core/base/json.ts";
import { clip } from "../../core/base/text.ts";
import { type Generation, ModelError, type Prompt } from "../../core/define/model.ts";
import { blocked, cutOff, type Ending, endingFor, estimatedUsage, isJson } from "../replies.ts";
import { withToolNames } from "../wire-names.ts";
import type { Reply } from "./reply.ts";

export function toGeneration(reply: Reply, prompt: Prompt, request: JsonObject): Generation {
  const parts = withToolNames(reply.finish(), prompt.tools);
  const [ending, { usage }] = [endingOf(reply, parts, request), reply];
  return usage ? { ...ending, usage } : { ...ending, ...estimatedUsage(prompt, parts) };
}

/** How a reply ended. Where the finish reason is missing or unknown, the rest of the response has to show it. */
function endingOf(reply: Reply, parts: Generation["parts"], request: JsonObject): Ending {
  const { finishReason, refusal, usage } = reply;
  if (refusal && (finishReason || reply.isWhole)) return blocked(refusal);
  const known = finishReason && endingFor(finishReason, parts);
  if (known) return known;

  const maxTokens = request.max_completion_tokens ?? request.max_tokens;
  if (reply.isWhole && usage && usage.outputTokens >= Number(maxTokens)) return cutOff(parts);
  const last = parts.at(-1);
  const isFinished = last?.type === "call" ? isJson(last.arguments || "{}") : last?.type === "text";
  if (reply.isWhole && isFinished) return { stop: "end", parts };
  const reason = finishReason ? `, with the reason ${JSON.stringify(clip(finishReason, 80))}` : "";
  // A server that closes its response in good order is not down, so there is no outage to wait out.
  const kind = reply.isWhole ? "malformed" : "unavailable";
  throw new ModelError(kind, `The server's response ended before the reply was complete${reason}.`);
}
