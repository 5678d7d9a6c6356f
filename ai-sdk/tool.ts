import { ConfigError, RetryableError } from "../core/base/errors.ts";
import { withoutUndefined } from "../core/base/json.ts";
import { causeOf } from "../core/base/text.ts";
import type { StandardSchema } from "../core/define/standard-schema.ts";
import type { Tool, ToolContext, ToolOptions } from "../core/define/tool.ts";
import { callOf } from "../tools/call.ts";
import { toJson } from "../tools/results/to-json.ts";
import { parseArguments } from "../tools/schema/index.ts";
import { toModelMessages } from "./messages.ts";
import { schemaOf } from "./schema.ts";
import { fromModelOutput, type ModelOutput } from "./tool-output.ts";

/** What the AI SDK's `tool()` returns. It is described by its shape, so that versions 6 and 7 both fit. */
export interface AiSdkTool {
  inputSchema: unknown;
  outputSchema?: unknown;
}

/** The type behind one of a tool's schemas. */
type TypeOf<Schemas> = Schemas extends { _type: infer Type; jsonSchema: unknown } ? Type : never;
type Or<Type, Otherwise> = [Type] extends [never] ? Otherwise : Type;
type InputOf<Given extends AiSdkTool> = StandardSchema<Or<TypeOf<Given["inputSchema"]>, { [key: string]: unknown }>>;
type ResultOf<Given extends AiSdkTool> = Or<TypeOf<Given["outputSchema"]>, unknown>;

/** The options of `defineTool`. One that the AI SDK's tool also has, such as `needsApproval`, replaces the tool's. */
export interface AiSdkToolOptions<Input extends StandardSchema, Result>
  extends Omit<ToolOptions<Input, Result>, "description" | "input"> {
  description?: string;
  /** Makes the `context` that the tool's functions get, or `experimental_context`. Default: Outlast's own context. */
  context?: (context: ToolContext) => unknown;
}

type SdkFunction = (input: unknown, options: object) => unknown;

interface SdkTool extends AiSdkTool {
  type?: string;
  title?: string;
  description?: unknown;
  contextSchema?: unknown;
  inputExamples?: { input: unknown }[];
  needsApproval?: boolean | SdkFunction;
  execute?: SdkFunction;
  toModelOutput?(options: { toolCallId: string; input: unknown; output: unknown }): ModelOutput | Promise<ModelOutput>;
}

/** Makes an Outlast tool of an AI SDK tool. One with no `execute` waits for its result, like a tool with no `run`. */
export function aiSdkTool<Given extends AiSdkTool>(
  tool: Given,
  options: AiSdkToolOptions<InputOf<Given>, ResultOf<Given>>,
): Tool<InputOf<Given>, ResultOf<Given>>;
export function aiSdkTool(tool: SdkTool, options: AiSdkToolOptions<StandardSchema, unknown>): Tool<StandardSchema> {
  checkTool(tool, options);
  const { context: contextOf = (context: ToolContext) => context, description = tool.description, ...own } = options;
  const { outputSchema, needsApproval, execute, toModelOutput } = tool;
  const input = schemaOf(tool.inputSchema);

  async function invoke(code: SdkFunction, value: unknown, context: ToolContext): Promise<unknown> {
    const given = await contextOf(context);
    const read = takesOnlyInput(code) ? undefined : await callOf(context)?.messages().catch(notStarted);
    const messages = toModelMessages(read ?? []);
    const call = { toolCallId: context.callId, abortSignal: context.signal, messages };
    return code.call(tool, value, { ...call, context: given, experimental_context: given });
  }

  const adapted: Partial<Tool> = {
    description: describe({ ...tool, description }),
    input,
    output: outputSchema ? schemaOf(outputSchema) : undefined,
    needsApproval:
      typeof needsApproval === "function"
        ? (value, context) => invoke(needsApproval, value, context) as Promise<boolean>
        : needsApproval,
    run: execute && (async (value, context) => lastOf(await invoke(execute, value, context), context)),
    toModel:
      toModelOutput &&
      (async (output, call) => {
        const parsed = await parseArguments(input, call.input, "lenient");
        const about = { toolCallId: call.callId, input: parsed.ok ? parsed.value : call.input, output };
        return fromModelOutput(await toModelOutput.call(tool, about));
      }),
  };
  return { ...withoutUndefined(adapted), ...withoutUndefined(own) } as Tool<StandardSchema>;
}

function checkTool(tool: SdkTool | undefined, options: Partial<AiSdkToolOptions<StandardSchema, unknown>> = {}): void {
  const refuse = (problem: string): never => {
    throw new ConfigError(`aiSdkTool: ${problem}`);
  };
  if (!tool?.inputSchema) refuse("expected a tool with an inputSchema, as tool() of ai 6 or 7 returns.");
  if (tool?.type?.startsWith("provider") && !tool.execute) {
    refuse("the provider runs this tool, so Outlast could not check or record its calls. Use a tool with execute.");
  }
  if (!options.effect) refuse('say what a call does, with { effect: "read" }, "idempotent" or "once".');
  if (typeof tool?.description === "function" && !options.description) {
    refuse("this tool's description is a function. Give its text as the option description.");
  }
  if (tool?.contextSchema && !options.context) refuse("this tool has a contextSchema. Give it the option context.");
}

/** Few providers have a field for examples, and every model reads the description. */
function describe({ description, title, inputExamples = [] }: SdkTool): string {
  const text = [description, title].find(isText) ?? "Its name and arguments say what it does.";
  const examples = inputExamples.map(({ input }) => JSON.stringify(toJson(input).json));
  return examples.length > 0 ? `${text}\n\nExamples of its input:\n${examples.join("\n")}` : text;
}

/**
 * Reading the conversation may cost a query, which is spared if the function plainly cannot see the result. Its
 * `length` would not tell, since that leaves out a parameter with a default.
 */
function takesOnlyInput(code: SdkFunction): boolean {
  const source = String(code);
  return /^[\w\s*]*(=>|\(\s*(\w*|\{[\w\s,:]*\})\s*\))/.test(source) && !/\barguments\b|\[native code]/.test(source);
}

/** A tool that streams yields its progress, and last of all its result. */
async function lastOf(returned: unknown, { progress, signal }: ToolContext): Promise<unknown> {
  if (typeof Object(returned)[Symbol.asyncIterator] !== "function") return returned;
  let last: unknown;
  for await (last of returned as AsyncIterable<unknown>) {
    progress(typeof last === "string" ? last : JSON.stringify(toJson(last).json));
    if (signal.aborted) throw signal.reason;
  }
  return last;
}

/** The tool's code has not begun, so even a `once` call is safe to try again. */
function notStarted(error: unknown): never {
  throw new RetryableError(`The conversation could not be read: ${causeOf(error)}`);
}

function isText(value: unknown): value is string {
  return typeof value === "string" && /\S/.test(value);
}
