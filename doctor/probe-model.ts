import { randomInt } from "node:crypto";
import { Deadline, timedOut } from "../core/base/abort.ts";
import { clip } from "../core/base/text.ts";
import { type Generation, type Model, ModelError, modelLabel, type Prompt } from "../core/define/model.ts";
import { addUsage, type Usage } from "../core/journal/usage.ts";
import { openModel } from "../models/index.ts";

const TIMEOUT_MS = 45_000;
const TOOL = {
  name: "get_code",
  description: "Returns the code of a door.",
  schema: { type: "object", properties: { door: { type: "string" } }, required: ["door"] },
};
const QUESTION = 'Call get_code for the door "front", then tell me the code.';

/** Has the model call one tool and read its result back, with no retry. Throws if it cannot. */
export async function probeModel(model: Model): Promise<Usage> {
  const deadline = new Deadline().in(TIMEOUT_MS, () => timedOut(`No answer within ${TIMEOUT_MS / 1000} s.`));
  return deadline.run((signal) => roundTrip(model, signal));
}

async function roundTrip(model: Model, signal: AbortSignal): Promise<Usage> {
  const { generate } = await openModel(model);
  const context = { signal, onDelta: () => {}, onAlive: () => {} };
  const messages: Prompt["messages"] = [{ role: "user", parts: [{ type: "text", text: QUESTION }] }];
  const prompt: Prompt = { system: "", messages, tools: [TOOL], toolChoice: "auto" };

  const first = await generate(prompt, context);
  const proposed = first.parts.find((part) => part.type === "call");
  if (proposed && proposed.tool !== TOOL.name) {
    throw new ModelError(
      "malformed",
      `It called ${JSON.stringify(clip(proposed.tool, 60))}, which it was not offered.`,
    );
  }
  if (!proposed) {
    const fix = model.options.toolCalling === "prompt" ? "" : ' If it has no tool calling, set toolCalling: "prompt".';
    throw new ModelError("malformed", `It answered, but did not call the tool: ${said(first)}.${fix}`);
  }

  // A model cannot guess this, so seeing it again shows that the result was read.
  const code = String(randomInt(100, 1000));
  const { providerId, opaque } = proposed;
  const call = { type: "call", id: "call_1", tool: TOOL.name, input: { door: "front" }, providerId, opaque } as const;
  const reasoning = first.parts.filter((part) => part.type === "reasoning");
  const answered: Prompt["messages"] = [
    { role: "assistant", model: modelLabel(model), parts: [...reasoning, call] },
    { role: "user", parts: [{ type: "result", id: call.id, isError: false, content: { code }, files: [] }] },
  ];
  const second = await generate({ ...prompt, messages: [...messages, ...answered] }, context);
  if (!textOf(second).includes(code)) {
    throw new ModelError("malformed", `It called the tool, but did not use the result: ${said(second)}.`);
  }
  return addUsage(first.usage, second.usage);
}

function textOf({ parts }: Generation): string {
  return parts.map((part) => (part.type === "text" ? part.text : "")).join("");
}

function said(generation: Generation): string {
  return JSON.stringify(clip(textOf(generation), 120));
}
