import { inexactNumber, isDeeperThan, type Json, utf8Bytes } from "../core/json.ts";
import type { ProposedCall } from "../core/model.ts";
import type { LimitsSpec } from "../core/spec.ts";
import { clip, formatBytes } from "../core/text.ts";
import { parseJson } from "./arguments.ts";
import { toJson } from "./results/index.ts";

/** Reads a model's raw arguments. Any that cannot be trusted are left out of the journal, with the reason. */
export function readProposal(proposed: ProposedCall, limits: LimitsSpec): { input: Json; problem?: string } {
  const refuse = (problem: string): { input: Json; problem: string } => ({ input: {}, problem: `Not run: ${problem}` });
  const text = proposed.arguments.trim() || "{}";
  const bytes = utf8Bytes(text);
  if (proposed.cutOff) return refuse("your reply reached its length limit inside this call. Send shorter arguments.");
  if (bytes > limits.argumentBytes) {
    return refuse(`the arguments take ${formatBytes(bytes)}, and the limit is ${formatBytes(limits.argumentBytes)}.`);
  }
  const input = parseJson(text);
  if (input === text) return refuse(`the arguments are not valid JSON: ${clip(text, 200)}`);
  // Lenient validation unwraps arguments that come as a JSON string, so the limits apply to what is inside.
  const unwrapped = typeof input === "string" ? parseJson(input) : input;
  if (isDeeperThan(limits.argumentDepth, unwrapped)) {
    return refuse(`the arguments nest deeper than ${limits.argumentDepth} levels.`);
  }
  const inexact = inexactNumber(typeof input === "string" ? input : text);
  if (inexact) return refuse(`the number ${clip(inexact, 40)} cannot be held exactly. Send it as a string.`);
  return { input: toJson(input).json };
}
