import type {
  CachePointBlock,
  ConverseRequest,
  Message,
  SystemContentBlock,
  Tool,
  ToolChoice,
} from "@aws-sdk/client-bedrock-runtime";
import type { Prompt, PromptMessage, PromptTool } from "../../core/define/model.ts";
import { outputInstruction, toolChoiceInstruction, withoutUnusableTools } from "../as-text.ts";
import { strictSchema } from "../output-schema.ts";
import { toolSchema } from "../tool-schema.ts";
import { wireName } from "../wire-names.ts";
import { toMessages } from "./messages.ts";
import type { BedrockSettings } from "./settings.ts";

/** The body of Converse and of ConverseStream. What varies from step to step comes after the system's cache point. */
export function toRequest(original: Prompt, settings: BedrockSettings): ConverseRequest {
  const { profile, options } = settings;
  const prompt = withoutUnusableTools(original);
  const hasTools = prompt.tools.length > 0;
  const cachePoint = cachePointOf(settings);

  const pauseThinking = settings.thinking === "budget" && !loopHasOwnReasoning(prompt.messages, settings.label);
  const { thinking: _, ...withoutThinking } = settings.fields;
  const fields = pauseThinking ? withoutThinking : settings.fields;
  const messages = toMessages(prompt.messages, settings, pauseThinking ? "none" : profile.reasoningReplay);
  if (cachePoint) markCachePoints(messages, cachePoint, settings);

  const toolChoice = forcedChoice(prompt.toolChoice, settings);
  const fullyForced = toolChoice && (toolChoice.tool || prompt.toolChoice === "required");
  const lasting = textBlocks(prompt.system, outputInstruction(prompt.output));
  const passing = textBlocks(fullyForced ? "" : toolChoiceInstruction(prompt.toolChoice));
  const system: SystemContentBlock[] = [...lasting, ...(cachePoint && lasting[0] ? [{ cachePoint }] : []), ...passing];
  if (!profile.systemPrompt) messages[0]?.content?.unshift(...lasting, ...passing);

  const tools = prompt.tools.map((tool) => toTool(tool, settings));
  if (cachePoint && profile.cachePoints === "all") tools.push({ cachePoint });
  const enforces = profile.structuredOutput === "with-tools" || (profile.structuredOutput === "alone" && !hasTools);
  const schema = enforces && prompt.output ? strictSchema(prompt.output)?.text : undefined;

  return {
    modelId: settings.id,
    messages,
    system: profile.systemPrompt && system.length > 0 ? system : undefined,
    inferenceConfig: { maxTokens: settings.maxTokens, temperature: options.temperature },
    toolConfig: hasTools ? { tools, toolChoice } : undefined,
    outputConfig: schema
      ? { textFormat: { type: "json_schema", structure: { jsonSchema: { name: "answer", schema } } } }
      : undefined,
    // Only the trace tells masking from blocking.
    guardrailConfig: options.guardrail && {
      guardrailIdentifier: options.guardrail.id,
      guardrailVersion: options.guardrail.version,
      trace: "enabled",
    },
    additionalModelRequestFields: Object.keys(fields).length > 0 ? fields : undefined,
  };
}

function toTool({ name, description, schema }: PromptTool, { profile }: BedrockSettings): Tool {
  const inputSchema = { json: toolSchema(schema, profile) };
  return { toolSpec: { name: wireName(name), description: description.trim() || undefined, inputSchema } };
}

function textBlocks(...texts: string[]): { text: string }[] {
  return texts.filter((text) => /\S/.test(text)).map((text) => ({ text: text.toWellFormed() }));
}

/** Claude refuses a forced call while it thinks. */
function forcedChoice(choice: Prompt["toolChoice"], { profile, thinking }: BedrockSettings): ToolChoice | undefined {
  if (choice === "auto" || choice === "none" || profile.toolChoice === "auto" || thinking !== "off") return undefined;
  return choice !== "required" && profile.toolChoice === "tool"
    ? { tool: { name: wireName(choice.tool) } }
    : { any: {} };
}

/**
 * With a thinking budget, Claude insists that the run of calls now being answered opens with its own signed reasoning.
 * After a change of model there is none, so thinking has to wait until that run ends.
 */
function loopHasOwnReasoning(messages: PromptMessage[], label: string): boolean {
  const start = messages.findLastIndex(({ role, parts }) => role === "user" && parts[0]?.type !== "result");
  const replies = messages.slice(start + 1).filter((message) => message.role === "assistant");
  const opening = replies[0]?.parts[0];
  if (!opening) return true;
  const isSigned = opening.type === "reasoning" && Boolean(opening.opaque?.signature ?? opening.opaque?.redacted);
  return isSigned && replies.every((reply) => reply.model === label);
}

function cachePointOf({ options: { cache = true }, profile }: BedrockSettings): CachePointBlock | undefined {
  if (!cache || profile.cachePoints === "none") return undefined;
  return cache === "1h" ? { type: "default", ttl: "1h" } : { type: "default" };
}

/** One point writes this request's prefix, and one reads the last request's, however many blocks came between. */
function markCachePoints(messages: Message[], cachePoint: CachePointBlock, { profile }: BedrockSettings): void {
  const takesPoint = ({ role, content = [] }: Message): boolean =>
    role === "user" &&
    !content.at(-1)?.document &&
    (profile.cachePoints === "all" || content.every((block) => block.text !== undefined));
  for (const message of messages.filter(takesPoint).slice(-2)) message.content?.push({ cachePoint });
}
