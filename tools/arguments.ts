import { inexactNumbers, isDeeperThan, type Json, parseExact, utf8Bytes } from "../core/base/json.ts";
import { causeOf, clip, formatBytes } from "../core/base/text.ts";
import type { ProposedCall } from "../core/define/model.ts";
import { failure, refusal } from "../core/journal/outcome.ts";
import type { LimitsSpec, ToolSpec } from "../core/journal/spec.ts";
import { type Arguments, type AttemptResult, type Call, endWith } from "./call.ts";
import { effectOf } from "./effect.ts";
import { toJson } from "./results/to-json.ts";
import { type ParsedArguments, parseArguments, withLongNumbers } from "./schema/index.ts";

/** Validates and repairs the arguments, and has the guardrail check them. Either may end the attempt. */
export async function readArguments(call: Call, signal: AbortSignal): Promise<Arguments | AttemptResult> {
  let parsed = await parse(call, call.task.input);
  if (!parsed.ok) return endWith(failure("invalid_arguments", parsed.problem));
  const verdict = await call.guard?.(JSON.stringify(parsed.json), "arguments", signal).catch((error: unknown) => {
    throw new Error(`The guardrail could not check the arguments: ${causeOf(error)}`);
  });
  if (verdict?.action === "blocked") return endWith(refusal(`A guardrail blocked the arguments: ${verdict.text}`));
  if (verdict?.action === "masked") {
    const masked = await parse(call, parseJson(verdict.text));
    if (!masked.ok) return endWith(refusal("A guardrail masked a part of the arguments that the tool needs."));
    parsed = { ...masked, note: parsed.note, mends: [...parsed.mends, "A guardrail masked part of the arguments."] };
  }
  const args = { json: parsed.json, value: parsed.value as never, mends: parsed.mends, note: parsed.note };
  return { type: "arguments", ...args, ...(await effectOf(call, args, signal)) };
}

/** The value, or the text itself if it is not JSON. */
export function parseJson(text: string): Json {
  try {
    return JSON.parse(text) as Json;
  } catch {
    return text;
  }
}

function parse({ tool, task, spec: { policy } }: Call, input: Json): Promise<ParsedArguments> {
  const validation = policy.strict || task.policy.strict ? "strict" : "lenient";
  return parseArguments(tool.input, input, validation, { longNumbers: policy.mcp !== undefined });
}

/** Reads a model's raw arguments for the journal. Ones that are cut off, too large or not JSON become a `problem`. */
export function readProposal(
  proposed: Pick<ProposedCall, "arguments" | "cutOff">,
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
