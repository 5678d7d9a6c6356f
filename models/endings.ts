import { clip } from "../core/base/text.ts";
import { type Generation, ModelError } from "../core/define/model.ts";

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
