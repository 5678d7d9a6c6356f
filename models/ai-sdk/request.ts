import type { Prompt, PromptMessage, PromptTool } from "../../core/define/model.ts";
import { outputInstruction, toolChoiceInstruction, withoutUnusableTools } from "../as-text.ts";
import { strictSchema } from "../output-schema.ts";
import { withoutReasoning } from "../refusals/rewrites.ts";
import { toolSchema } from "../tool-schema.ts";
import { wireName } from "../wire-names.ts";
import { type SdkMessage, textPart, toMessages } from "./messages.ts";
import type { AiSdkSettings, ProviderOptions } from "./settings.ts";

/** The options of `doStream`, without the signal and the headers, which may hold a key. */
export function toRequest(original: Prompt, settings: AiSdkSettings): object {
  const { profile, options, maker } = settings;
  const thinking = thinkingOf(settings);
  const pausesThinking = thinking === "enabled" && !loopHasOwnReasoning(original.messages, settings.label);
  const prompt = withoutUnusableTools(pausesThinking ? withoutReasoning(original) : original);
  const hasTools = prompt.tools.length > 0;
  const enforces = profile.structuredOutput === "with-tools" || (profile.structuredOutput === "alone" && !hasTools);
  const strict = enforces && prompt.output ? strictSchema(prompt.output) : undefined;

  const providerOptions = { ...options.providerOptions };
  if (pausesThinking) providerOptions.anthropic = { ...providerOptions.anthropic, thinking: { type: "disabled" } };
  if (maker === "openai") {
    // A conversation outlives the items that OpenAI stores, so its reasoning has to travel in the request.
    const defaults = { store: false, ...(strict && { strictJsonSchema: strict.allRequired }) };
    const name = settings.label.startsWith("azure.responses") && providerOptions.azure ? "azure" : "openai";
    const { conversation, previousResponseId } = providerOptions[name] ?? {};
    if (!conversation && !previousResponseId) providerOptions[name] = { ...defaults, ...providerOptions[name] };
  }
  // Claude refuses a forced call while it thinks.
  const canForce = profile.toolChoice && thinking === "disabled";
  return {
    ...options.callSettings,
    prompt: withSystem(toMessages(prompt.messages, settings), prompt, settings),
    maxOutputTokens: settings.maxTokens,
    ...(options.temperature !== undefined && { temperature: options.temperature }),
    ...(hasTools && {
      tools: prompt.tools.map((tool) => toTool(tool, settings)),
      toolChoice: toToolChoice(canForce ? prompt.toolChoice : "auto"),
    }),
    ...(strict && { responseFormat: { type: "json", name: "answer", schema: strict.schema } }),
    providerOptions,
  };
}

/** Some providers accept `toolChoice` and `responseFormat` and ignore them, so both are also put in words. */
function withSystem(messages: SdkMessage[], prompt: Prompt, settings: AiSdkSettings): SdkMessage[] {
  const { cachePoints, systemPrompt } = settings.profile;
  const lasting = joined(prompt.system, outputInstruction(prompt.output));
  const passing = toolChoiceInstruction(prompt.toolChoice);
  // What varies from step to step comes after the system's cache point.
  const texts = (cachePoints ? [lasting, passing] : [joined(lasting, passing)]).filter(Boolean);
  const system = systemPrompt
    ? texts.map((text): SdkMessage => ({ role: "system", content: text.toWellFormed() }))
    : [];
  const opening = messages[0]?.content;
  if (!systemPrompt && Array.isArray(opening)) opening.unshift(...texts.map(textPart));

  if (cachePoints) {
    // One point writes this request's prefix, and one reads the last request's, however many blocks came between.
    const ends = messages.filter((_, index) => (messages[index + 1]?.role ?? "assistant") === "assistant");
    for (const message of [...system.slice(0, 1), ...ends.slice(-2)]) message.providerOptions = cachePoint(settings);
  }
  return [...system, ...messages];
}

function joined(...texts: string[]): string {
  return texts.filter((text) => /\S/.test(text)).join("\n\n");
}

function cachePoint({ label, options }: AiSdkSettings): ProviderOptions {
  const ttl = options.cache === "1h" && { ttl: "1h" };
  if (label.startsWith("amazon-bedrock:")) return { bedrock: { cachePoint: { type: "default", ...ttl } } };
  return { anthropic: { cacheControl: { type: "ephemeral", ...ttl } } };
}

function toTool({ name, description, schema }: PromptTool, { profile, maker }: AiSdkSettings): object {
  // Left to itself, the Responses API makes every optional argument a required one.
  const strict = maker === "openai" && { strict: false };
  return { type: "function", name: wireName(name), description, inputSchema: toolSchema(schema, profile), ...strict };
}

function toToolChoice(choice: Prompt["toolChoice"]): object {
  return typeof choice === "string" ? { type: choice } : { type: "tool", toolName: wireName(choice.tool) };
}

/** Claude's mode: `enabled` with a budget, `adaptive` or `disabled`. */
function thinkingOf({ maker, options: { providerOptions, callSettings } }: AiSdkSettings): string {
  if (maker !== "anthropic") return "disabled";
  const reasons = !["none", "provider-default", undefined].includes(callSettings?.reasoning);
  return Object(providerOptions?.anthropic?.thinking).type ?? (reasons ? "adaptive" : "disabled");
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
  return opening.type === "reasoning" && opening.opaque !== undefined && replies.every(({ model }) => model === label);
}
