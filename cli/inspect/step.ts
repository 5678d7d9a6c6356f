import { OutlastError } from "../../core/base/errors.ts";
import { formatBytes } from "../../core/base/text.ts";
import type { Prompt, PromptMessage } from "../../core/define/model.ts";
import { type RecordedStep, recordedSteps } from "../../core/views/export-steps.ts";
import type { ConversationExport } from "../../core/wire/export.ts";
import { count, exactJson, note, print, printJson } from "../output/terminal.ts";
import { rebuildRequest } from "./request.ts";

type Part = PromptMessage["parts"][number];

/** Prints what one step's model was sent, built by the code that built it then. */
export async function printStep(
  exported: ConversationExport,
  number: number,
  { json, config }: { json?: boolean; config?: string | false },
): Promise<void> {
  const { reply, input } = stepAt(exported, number);
  if (!input) throw new OutlastError(`Step ${number} cannot be rebuilt: entries that the model read are missing.`);
  for (const name of input.missingFiles()) {
    note(
      `The model was sent the attachment ${exactJson(name)}, which is not here. A note stands in its place.`,
      "yellow",
    );
  }
  const whole = input.prompt();
  const tools = whole.tools.map(({ name, description, schema }) => ({ name, description, schema }));
  const prompt = { ...whole, tools };
  const sender = { agent: exported.agent, variant: input.spec.variant, label: reply.model };
  const request = config === false ? undefined : await rebuildRequest(prompt, sender, config);
  if (json) return printJson(withBase64({ step: number, model: reply.model, ...prompt, request: request ?? null }));
  print(`Step ${number}, sent to ${reply.model}`, "bold");
  if (request) printJson(withBase64(request));
  else printPrompt(prompt);
}

function stepAt(exported: ConversationExport, number: number): RecordedStep {
  let steps = 0;
  for (const step of recordedSteps(exported)) if (++steps === number) return step;
  throw new OutlastError(`There is no step ${number}: ${exported.workflowId} has ${count(steps, "step")}.`);
}

function printPrompt({ system, tools, toolChoice, output, messages }: Prompt): void {
  if (system) printBlock("system", [system]);
  for (const { name, description, schema } of tools) printBlock(`tool ${name}`, [description, exactJson(schema)]);
  if (toolChoice !== "auto") printBlock("tool choice", [exactJson(toolChoice)]);
  if (output) printBlock("output schema", [exactJson(output)]);
  for (const { role, parts } of messages) printBlock(role, parts.flatMap(textsOf));
}

/** Content is indented, so that none can pass for a heading. */
function printBlock(title: string, texts: string[]): void {
  print(`\n${title}`, "cyan");
  for (const text of texts) print(`  ${text.replaceAll("\n", "\n  ")}`);
}

function textsOf(part: Part): string[] {
  switch (part.type) {
    case "text":
      return [part.text];
    case "reasoning":
      return [`reasoning: ${part.text}`];
    case "call":
      return [`call ${part.id}: ${part.tool} ${exactJson(part.input)}`];
    case "result":
      return [
        `${part.isError ? "error" : "result"} of ${part.id}: ${exactJson(part.content)}`,
        ...part.files.flatMap(textsOf),
      ];
    case "file":
      return [`file ${exactJson(part.name)}: ${part.mediaType}, ${formatBytes(part.data.length)}`];
  }
}

function withBase64(value: unknown): unknown {
  if (value instanceof Uint8Array) return Buffer.from(value).toString("base64");
  if (Array.isArray(value)) return value.map(withBase64);
  if (typeof value !== "object" || value === null) return value;
  return Object.fromEntries(Object.entries(value).map(([name, each]) => [name, withBase64(each)]));
}
