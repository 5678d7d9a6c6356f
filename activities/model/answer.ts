import { canonicalJson, inexactNumber, jsonBytes } from "../../core/base/json.ts";
import { SIZES } from "../../core/base/sizes.ts";
import { clip } from "../../core/base/text.ts";
import type { Prompt } from "../../core/define/model.ts";
import type { Schema } from "../../core/define/tool.ts";
import { callsOf, type Reply, textOf } from "../../core/journal/entries.ts";
import { parseJson } from "../../tools/arguments.ts";
import { toJson } from "../../tools/results/index.ts";
import { jsonSchemaOf, validate } from "../../tools/schema/index.ts";

/** Holds a would-be answer to what the prompt asked for, which not every provider enforces. */
export async function checkAnswer(reply: Reply, asked: { prompt: Prompt; output: Schema | undefined }): Promise<Reply> {
  const { toolChoice, output: recorded } = asked.prompt;
  if (callsOf(reply).length > 0 || reply.stop !== "end" || reply.correction) return reply;
  if (toolChoice !== "auto" && toolChoice !== "none") {
    return {
      ...reply,
      correction: `Call ${toolChoice === "required" ? "a tool" : toolChoice.tool} before you answer.`,
    };
  }
  if (!recorded) return reply;

  // In a mixed deploy this worker's schema may not be the one that the model was shown.
  const isSame = asked.output && canonicalJson(jsonSchemaOf(asked.output)) === canonicalJson(recorded);
  const json = jsonIn(textOf(reply));
  const value = parseJson(json);
  const inexact = value !== json && inexactNumber(json);
  if (inexact) {
    return { ...reply, correction: `The number ${clip(inexact, 40)} cannot be held exactly. Send it as a string.` };
  }
  const checked = await validate((isSame && asked.output) || recorded, value);
  const output = checked.ok ? toJson(checked.value).json : undefined;
  if (checked.ok && jsonBytes(output) <= SIZES.reply) return { ...reply, output };
  const problem = checked.ok ? "It is too long." : checked.problem;
  return { ...reply, correction: `Your answer must be only JSON that matches the schema. ${problem}` };
}

/** The JSON in an answer, which a model with no native support may put in a fence or between sentences. */
function jsonIn(answer: string): string {
  const text = answer.trim();
  const [, fenced] = text.split(/^```\w*[ \t]*$/m);
  const between = (open: string, close: string): string => text.slice(text.indexOf(open), text.lastIndexOf(close) + 1);
  const candidates = [text, fenced ?? "", between("{", "}"), between("[", "]")];
  return candidates.find((candidate) => parseJson(candidate) !== candidate) ?? text;
}
