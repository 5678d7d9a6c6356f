import type { Json } from "../core/base/json.ts";
import { causeOf } from "../core/base/text.ts";
import { failure, type Outcome, refusal } from "../core/journal/outcome.ts";
import type { Arguments, Call } from "./call.ts";
import { effectOf } from "./effect.ts";
import { parseArguments } from "./schema/index.ts";

type Parsed = Omit<Arguments, "effect">;

/** The arguments that a call may go on with, after its schema and the guardrail, or the outcome that ends it. */
export async function readArguments(call: Call, signal: AbortSignal): Promise<Arguments | Outcome> {
  const args = await parseGuarded(call, signal);
  return "status" in args ? args : { ...args, effect: await effectOf(call, args, signal) };
}

async function parseGuarded(call: Call, signal: AbortSignal): Promise<Parsed | Outcome> {
  const args = await parse(call, call.task.input);
  if ("status" in args || !call.guard) return args;

  const verdict = await call.guard(JSON.stringify(args.json), "arguments", signal).catch((error: unknown) => {
    throw new Error(`The guardrail could not check the arguments: ${causeOf(error)}`);
  });
  if (verdict.action === "pass") return args;
  if (verdict.action === "blocked") return refusal(`A guardrail blocked the arguments: ${verdict.text}`);
  const masked = await parse(call, parseJson(verdict.text));
  if ("status" in masked) return refusal("A guardrail masked a part of the arguments that the tool needs.");
  return { ...masked, note: args.note, mends: [...args.mends, "A guardrail masked part of the arguments."] };
}

/** The value, or the text itself if it is not JSON. */
export function parseJson(text: string): Json {
  try {
    return JSON.parse(text) as Json;
  } catch {
    return text;
  }
}

async function parse({ tool, task, spec: { policy } }: Call, input: Json): Promise<Parsed | Outcome> {
  const mode = policy.strict || task.policy.strict ? "strict" : "lenient";
  const parsed = await parseArguments(tool.input, input, mode, { longNumbers: policy.mcp !== undefined });
  if (!parsed.ok) return failure("invalid_arguments", parsed.problem);
  return { json: parsed.json, value: parsed.value as never, mends: parsed.mends, note: parsed.note };
}
