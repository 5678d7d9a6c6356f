import { inexactNumbers, isDeeperThan, type Json, parseExact, utf8Bytes } from "../core/base/json.ts";
import { clip, formatBytes } from "../core/base/text.ts";
import type { ProposedCall } from "../core/define/model.ts";
import type { LimitsSpec, ToolSpec } from "../core/journal/spec.ts";
import { parseJson } from "./arguments.ts";
import { toJson } from "./results/index.ts";
import { withLongNumbers } from "./schema/index.ts";

/** Reads a model's raw arguments. Any that cannot be trusted are left out of the journal, with the reason. */
export function readProposal(
  proposed: ProposedCall,
  limits: LimitsSpec,
  tool?: ToolSpec,
): { input: Json; problem?: string } {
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
  const inner = typeof input === "string" && unwrapped !== input ? input : text;
  const inexact = [...inexactNumbers(inner)].map(({ digits }) => digits);
  if (inexact.length === 0) return { input: toJson(input).json };

  // An MCP server is sent text, so digits that the journal keeps in a string can become a number again.
  const exact = toJson(parseExact(inner)).json;
  const restorable = new Set<string>();
  if (tool?.policy.mcp) withLongNumbers(tool.schema, exact, (digits) => restorable.add(digits) && digits);
  const lost = inexact.find((digits) => !restorable.has(digits));
  return lost ? refuse(`the number ${clip(lost, 40)} cannot be held exactly. Send it as a string.`) : { input: exact };
}
