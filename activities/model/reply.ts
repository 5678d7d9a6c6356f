import { canonicalJson, inexactNumber, jsonBytes } from "../../core/base/json.ts";
import { callIdOf } from "../../core/base/names.ts";
import { COUNTS, SIZES } from "../../core/base/sizes.ts";
import { clip, headWithin } from "../../core/base/text.ts";
import type { Generation, Prompt, ProposedCall } from "../../core/define/model.ts";
import type { Schema } from "../../core/define/tool.ts";
import { type Call, callsOf, type Reply, textOf } from "../../core/journal/entries.ts";
import type { LimitsSpec, ToolSpec } from "../../core/journal/spec.ts";
import type { ModelTask } from "../../core/wire/model.ts";
import { parseJson, readProposal } from "../../tools/arguments.ts";
import { toJson } from "../../tools/results/to-json.ts";
import { validate } from "../../tools/schema/index.ts";
import { shownSchemaOf } from "../../tools/spec.ts";

/** Set aside for each call, so that even one whose arguments are left out can be recorded and answered. */
const CALL_BYTES = 1024;

/** Makes a generation fit to record: nothing in it can break a later request, or Temporal's limits. */
export function replyOf(
  generation: Generation,
  { model, task, limits, tools }: { model: string; task: ModelTask; limits: LimitsSpec; tools?: ToolSpec[] },
): Reply {
  const proposed = generation.parts.filter((part) => part.type === "call");
  const taken = task.final || generation.stop === "blocked" ? [] : proposed.slice(0, COUNTS.callsInReply);
  const parts: Reply["parts"] = [];
  let bytesLeft = SIZES.reply - taken.length * CALL_BYTES;
  let { stop, correction } = generation;

  for (const part of generation.parts) {
    let kept: Reply["parts"][number] | undefined;
    if (part.type === "call") {
      const index = taken.indexOf(part);
      if (index < 0) continue;
      bytesLeft += CALL_BYTES;
      const tool = tools?.find(({ name }) => name === part.tool);
      kept = callOf(part, { id: callIdOf(task.at.seq, index), limits, bytesLeft, tool });
    } else if (part.type === "reasoning") {
      // Signed reasoning cannot be shortened, so it is kept whole or not at all.
      kept = jsonBytes(part) <= bytesLeft / 2 ? part : undefined;
    } else if (part.text.trim()) {
      const text = headWithin(part.text.toWellFormed(), Math.max(0, bytesLeft - 32));
      if (text.length < part.text.length && stop === "end") stop = "length";
      const isSigned = part.opaque && jsonBytes(part) <= bytesLeft / 2;
      kept = text.trim() ? { type: "text", text, ...(isSigned && { opaque: part.opaque }) } : undefined;
    }
    if (!kept) continue;
    parts.push(kept);
    bytesLeft -= jsonBytes(kept);
  }

  if (taken.length > 0 && proposed.length > taken.length) {
    correction = `A reply may hold ${taken.length} calls. Your other ${proposed.length - taken.length} were not run.`;
  }
  return {
    model,
    parts,
    stop,
    usage: generation.usage,
    ...(generation.masked && { masked: true }),
    ...(generation.fallbacks && { fallbacks: generation.fallbacks }),
    ...(correction && { correction: clip(correction, 1000) }),
  };
}

function callOf(
  proposed: ProposedCall,
  { id, limits, bytesLeft, tool }: { id: string; limits: LimitsSpec; bytesLeft: number; tool?: ToolSpec },
): Call {
  const providerId = proposed.providerId && clip(proposed.providerId, 128);
  const bare = { type: "call" as const, id, tool: clip(proposed.tool, 128), providerId };
  const call = { ...bare, opaque: proposed.opaque, ...readProposal(proposed, limits, tool) };
  if (jsonBytes(call) <= bytesLeft) return call;
  const problem = "Not run: the calls of this reply are too large together. Make fewer at once.";
  return { ...bare, input: {}, problem };
}

/** Holds a would-be answer to what the prompt asked for, which not every provider enforces. */
export async function checkAnswer(reply: Reply, asked: { prompt: Prompt; output: Schema | undefined }): Promise<Reply> {
  const { toolChoice, output: recorded } = asked.prompt;
  if (callsOf(reply).length > 0 || reply.stop !== "end" || reply.correction) return reply;
  if (toolChoice !== "auto" && toolChoice !== "none") {
    const tool = toolChoice === "required" ? "a tool" : toolChoice.tool;
    return { ...reply, correction: `Call ${tool} before you answer.` };
  }
  if (!recorded) return reply;

  // In a mixed deploy this worker's schema may not be the one that the model was shown.
  const isSame = asked.output && canonicalJson(await shownSchemaOf(asked.output, "output")) === canonicalJson(recorded);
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
