// What every provider needs to read a reply: its stop reason, its usage, and its numbers as they were written.
import jsonc, { type JSONPath, type Node } from "jsonc-parser";
import { jsonBytes } from "../core/base/json.ts";
import { clip } from "../core/base/text.ts";
import { type Generation, ModelError, type Prompt } from "../core/define/model.ts";
import { BYTES_PER_TOKEN } from "../core/journal/context.ts";
import { NO_USAGE } from "../core/journal/usage.ts";

export type Ending = Pick<Generation, "parts" | "stop">;

/**
 * What a provider's stop reason makes of a reply, or undefined if the reason says nothing that we know. Each server has
 * its own names, so a failure is recognised by a word in the name. Throws if the attempt failed.
 */
export function endingFor(reason: string, parts: Generation["parts"]): Ending | undefined {
  const quoted = JSON.stringify(clip(reason, 80));
  if (/malformed|invalid|unexpected/i.test(reason)) {
    throw new ModelError("malformed", `The provider could not read the model's reply: ${quoted}.`);
  }
  if (/model.?length|context.?(window|length|limit)/i.test(reason)) {
    throw new ModelError("overflow", "The reply ran past the model's context window.");
  }
  if (/filter|safety|guardrail|moderat|sensitive|prohibit|block|refus|recitation|spii|toxic|policy/i.test(reason)) {
    return blocked();
  }
  if (/error|fail|abort|cancel|interrupt|time.?(d.?)?(out|limit)|insufficient|overload|rate.?limit/i.test(reason)) {
    throw new ModelError("unavailable", `The provider gave up on the reply: ${quoted}.`);
  }
  if (/length|max|limit|truncat|incomplete/i.test(reason)) return cutOff(parts);
  // Many servers say "stop" after calls, so the parts decide whether there are any.
  const isOrderly = /^(stop(_sequence)?|end(_turn)?|eos(_token)?|tool_(calls?|use)|function_call|completed?)$/i;
  return isOrderly.test(reason) ? { stop: "end", parts } : undefined;
}

/** A last call is flagged even if it parses, because servers close the JSON of a call that they cut. */
export function cutOff(parts: Generation["parts"]): Ending {
  const last = parts.at(-1);
  return { stop: "length", parts: last?.type === "call" ? parts.with(-1, { ...last, cutOff: true }) : parts };
}

/** Nothing else of a blocked reply is kept, least of all its calls. */
export function blocked(explanation = "The provider's content filter stopped the reply."): Ending {
  return { stop: "blocked", parts: [{ type: "text", text: explanation }] };
}

/** For a reply that came with no token counts. Counting it as nothing would switch off the budgets. */
export function estimatedUsage(prompt: Prompt, parts: Generation["parts"]): Pick<Generation, "usage" | "warnings"> {
  const read = prompt.messages.flatMap((message) =>
    message.parts.map((part) => (part.type === "file" ? part.name : part.type === "result" ? part.content : part)),
  );
  const tokensIn = (value: unknown): number => Math.ceil(jsonBytes(value) / BYTES_PER_TOKEN);
  return {
    usage: {
      ...NO_USAGE,
      inputTokens: tokensIn([prompt.system, prompt.tools, read]),
      outputTokens: tokensIn(parts),
      estimated: true,
    },
    warnings: ["The provider reported no token usage, so it is estimated from the length of the text."],
  };
}

/** Gives the values in a JSON text as they were written. Parsing one and printing it again would round a long number. */
export function jsonSource(json: string): (...path: JSONPath) => string | undefined {
  let tree: Node | undefined;
  return (...path) => {
    tree ??= jsonc.parseTree(json);
    const node = tree && jsonc.findNodeAtLocation(tree, path);
    return node && json.slice(node.offset, node.offset + node.length);
  };
}

export function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}
