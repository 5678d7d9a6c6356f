import type { Prompt, PromptTool } from "../../core/define/model.ts";
import { withHistoryAsText, withoutReasoning, withoutTools, withPlainSchemas, withResultsAsText } from "./rewrites.ts";

/** OpenAI's limit, which other servers have copied. */
const COMMON_TOOL_LIMIT = 128;
const NAMED_TOOLS = 20;

/**
 * Which later requests start with a fallback that worked: all of the model's, those with the same tools or the same
 * output schema, or those of the same conversation. With `earlier`, it stays only on the messages that it first covered.
 */
type Scope = "model" | "tools" | "output" | "conversation" | "earlier";

/** One way to make a request plainer. An adapter may add a change of its profile, under the fallback's name. */
interface FallbackDefinition {
  /** Completes "The model refused a request, so". */
  does: string;
  /** What one conversation's content can cause must not reach another conversation. */
  scope: Scope;
  rewrite?(prompt: Prompt): Prompt;
  /** It takes something away, so the refusal must repeat before it is tried, and each conversation is warned. */
  alwaysWarns?: true;
}

export type FallbackName = keyof typeof DEFINED;

const DEFINED = {
  noEarlierReasoning: { does: "its earlier reasoning is not sent back", scope: "earlier", rewrite: withoutReasoning },
  noReasoning: {
    does: "its reasoning is not sent back",
    scope: "conversation",
    rewrite: withoutReasoning,
    alwaysWarns: true,
  },
  reasoningEverywhere: { does: "each of its messages is sent back with reasoning", scope: "model" },
  nullContent: { does: "a call with no text is sent back with null content", scope: "model" },
  resultsAsText: { does: "tool results are sent as text", scope: "conversation", rewrite: withResultsAsText },
  resultsApart: { does: "tool calls and results are sent apart from text and files", scope: "conversation" },
  historyAsText: {
    does: "earlier calls and results are retold as text",
    scope: "conversation",
    rewrite: withHistoryAsText,
    alwaysWarns: true,
  },
  outputInWords: {
    does: "the output schema is only put in words. Answers are still validated",
    scope: "output",
    alwaysWarns: true,
  },
  choiceInWords: {
    does: "toolChoice is only put in words. An answer that comes before the call is still sent back",
    scope: "model",
    alwaysWarns: true,
  },
  plainSchemas: {
    does: "tool schemas are sent without patterns, formats, bounds or references. Arguments are still validated",
    scope: "tools",
    rewrite: withPlainSchemas,
    alwaysWarns: true,
  },
  effortNone: { does: 'requests with tools have reasoning_effort "none"', scope: "model", alwaysWarns: true },
  effortUnset: { does: "requests with tools have no reasoning_effort", scope: "model", alwaysWarns: true },
  promptedTools: { does: "tools are described in the prompt", scope: "tools" },
  plainArgumentNames: { does: "arguments with unusual names are listed as patterns", scope: "model" },
  unstreamedTools: { does: "replies that may call tools are not streamed", scope: "model" },
  noResultStatus: { does: "a failed result says so in its text", scope: "model" },
  noSystemPrompt: { does: "the instructions open the first message", scope: "model" },
  noImages: { does: "a note is sent in place of each image", scope: "model" },
  noDocuments: { does: "text files are inlined, and other documents become a note", scope: "model" },
  noCachePoints: { does: "prompts are not cached", scope: "model" },
  maxCompletionTokens: { does: "maxTokens is sent as max_completion_tokens", scope: "model" },
  noStreamUsage: { does: "token usage is not asked for", scope: "model" },
} satisfies Record<string, FallbackDefinition>;

export const FALLBACKS: Record<FallbackName, FallbackDefinition> = DEFINED;

/** A fallback in use. */
export interface Fallback extends FallbackDefinition {
  name: FallbackName | "fewerTools";
  /** The provider's message, where it adds to the warning, as it does if the fallback was a guess. */
  said?: string;
}

/** The fallbacks of one request. Of two that set the same field of a profile, the later wins. */
export type Plan = readonly Fallback[];

export function fallbackOf(name: Fallback["name"], prompt: Prompt): Fallback {
  return name === "fewerTools" ? leavingOut(byPriority(prompt).slice(COMMON_TOOL_LIMIT)) : { name, ...FALLBACKS[name] };
}

export function leavingOut(tools: PromptTool[]): Fallback {
  const names = tools.map(({ name }) => name);
  const more = names.length > NAMED_TOOLS ? ` and ${names.length - NAMED_TOOLS} more` : "";
  const listed = `${names.slice(0, NAMED_TOOLS).join(", ")}${more}`;
  return {
    name: "fewerTools",
    does: `these tools are left out: ${listed}`,
    scope: "tools",
    rewrite: (prompt) => withoutTools(prompt, names, `These tools are unavailable: ${listed}.`),
    alwaysWarns: true,
  };
}

/** A forced tool, then the prompt's order, which has the agent's own tools before those of MCP servers. */
export function byPriority({ tools, toolChoice }: Prompt): PromptTool[] {
  const isForced = ({ name }: PromptTool): boolean => typeof toolChoice === "object" && toolChoice.tool === name;
  return [...tools.filter(isForced), ...tools.filter((tool) => !isForced(tool))];
}
