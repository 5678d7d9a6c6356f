import type { BedrockProfile } from "../../core/define/bedrock.ts";
import type { TokenLimits } from "../token-limits.ts";

type Row = BedrockProfile & TokenLimits;

/** What nearly every model accepts, and so what an unknown one gets. */
const CAUTIOUS: Row = {
  contextWindow: 128_000,
  maxTokens: 4096,
  tools: "streamed",
  toolChoice: "auto",
  resultStatus: false,
  textBesideTools: false,
  shortCallIds: false,
  plainArgumentNames: false,
  systemPrompt: true,
  images: "messages",
  documents: true,
  cachePoints: "none",
  structuredOutput: "none",
  reasoningReplay: "signed",
  reasoningControl: "none",
};

const FULL_TOOLS = { toolChoice: "tool", resultStatus: true, textBesideTools: true, images: "results" } as const;
const OPEN_WEIGHTS = {
  maxTokens: 8192,
  textBesideTools: true,
  images: "none",
  documents: false,
  reasoningReplay: "plain",
} as const;

/** Every row that matches applies, in order. A pattern may match anywhere, so that prefixes and ARNs work. */
const FAMILIES: [RegExp, Partial<Row>][] = [
  [
    /anthropic\.claude/,
    { ...FULL_TOOLS, contextWindow: 200_000, maxTokens: 8192, cachePoints: "all", reasoningControl: "adaptive" },
  ],
  [/anthropic\.claude/, { plainArgumentNames: true }],
  [/claude-(3-7|(sonnet|opus|haiku)-4-([15]-|2025))/, { reasoningControl: "budget" }],
  [/claude-(sonnet|opus|haiku)-4-[56]/, { structuredOutput: "with-tools" }],
  [/claude-(fable|mythos|(opus|sonnet)-5-5)/, { toolChoice: "auto" }],
  [/claude-(v2|instant|3-(?!7))/, { maxTokens: 4096, cachePoints: "none", reasoningControl: "none" }],
  [/claude-3-5-haiku/, { cachePoints: "all", images: "none" }],
  [/claude-(v2|instant)/, { contextWindow: 100_000, tools: "none", images: "none" }],

  [/amazon\.nova/, { ...FULL_TOOLS, contextWindow: 300_000, cachePoints: "text", reasoningReplay: "none" }],
  [/nova-micro/, { contextWindow: 128_000, images: "none", documents: false }],
  [/nova-(premier|2)/, { contextWindow: 1_000_000 }],
  [/nova-2/, { reasoningControl: "nova" }],
  [/amazon\.titan/, { contextWindow: 8000, tools: "none", systemPrompt: false, images: "none" }],
  [/titan-text-lite/, { contextWindow: 4000 }],
  [/titan-text-premier/, { contextWindow: 32_000, maxTokens: 3072, documents: false }],

  [/meta\.llama/, { maxTokens: 2048, tools: "unstreamed", images: "none" }],
  [/llama(4|3-2-(11|90)b)/, { images: "messages" }],
  [/llama3-2-[13]b/, { tools: "none" }],
  [/llama(2|3-(8|70)b)/, { contextWindow: 8000, tools: "none" }],

  [/mistral\./, { tools: "unstreamed", shortCallIds: true, images: "none" }],
  [/pixtral/, { images: "messages" }],
  [/mistral-large-3/, { toolChoice: "any", structuredOutput: "alone", images: "messages" }],
  [/mistral-(7b|(small|large)-2402)|mixtral/, { contextWindow: 32_000 }],
  [/mistral-7b|mixtral/, { tools: "none", systemPrompt: false }],

  [/writer\.palmyra/, { tools: "unstreamed", images: "none" }],
  [/cohere\.|ai21\./, { maxTokens: 4000, images: "none" }],
  [/jamba-instruct/, { tools: "none", documents: false }],
  [/cohere\.command-(light-)?text|ai21\.j2/, { contextWindow: 4000, tools: "none", systemPrompt: false }],

  [/moonshot(ai)?\.|openai\.|qwen\.|deepseek\.|zai\.|minimax\.|nvidia\.|google\.gemma/, OPEN_WEIGHTS],
  [/moonshot(ai)?\.|zai\.|gpt-oss/, { toolChoice: "tool" }],
  [/moonshot(ai)?\.|zai\.|qwen\.|minimax\.|gemma-3-(12|27)b/, { structuredOutput: "alone" }],
  [/kimi-k2\.5|qwen3-vl|gemma-3/, { images: "messages" }],
  [/gpt-oss/, { reasoningControl: "effort" }],
  [/qwen3-32b/, { contextWindow: 32_000 }],
  // DeepSeek V3 accepts a named tool and ignores it. Gemma 3 does the same with every tool, and invents the results.
  [/deepseek\.v3/, { toolChoice: "any" }],
  [/deepseek\.r1/, { tools: "none", documents: true, reasoningReplay: "none" }],
  [/gemma-3/, { tools: "none", maxTokens: 4096 }],
];

export function profileOf(modelId: string): Row {
  return Object.assign({ ...CAUTIOUS }, ...FAMILIES.filter(([ids]) => ids.test(modelId)).map(([, row]) => row));
}
