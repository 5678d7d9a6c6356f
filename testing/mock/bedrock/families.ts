import type { MockModelOptions } from "../types.ts";
import { refuse } from "../wire.ts";

/** What a model takes. Where nothing is known, it takes everything. */
export interface Family {
  /** Without a region prefix. */
  id: string;
  /** The version, such as 4.5, and 0 for any other vendor's model. */
  claude: number;
  needsProfile: boolean;
  system: boolean;
  startsWithUser: boolean;
  prefill: boolean;
  images: boolean;
  tools: boolean;
  streamsTools: boolean;
  toolChoices: string[];
  forcesWhileThinking: boolean;
  /** Whether signed reasoning holds only after the same tools, system prompt and messages. */
  bindsReasoning: boolean;
  status: boolean;
  textBesideResults: boolean;
  textBesideCalls: boolean;
  reasoning: "signed" | "plain" | "refused";
  sampling: "both" | "either" | "none";
  maxTokens: number;
  /** The shortest prefix that is cached, in tokens. Undefined for a model with no cache. */
  cacheMinimum: number | undefined;
  cachesTools: boolean;
  structured: boolean;
}

const LENIENT: Omit<Family, "id"> = {
  claude: 0,
  needsProfile: false,
  system: true,
  startsWithUser: false,
  prefill: true,
  images: true,
  tools: true,
  streamsTools: true,
  toolChoices: ["auto", "any", "tool"],
  forcesWhileThinking: true,
  bindsReasoning: false,
  status: true,
  textBesideResults: true,
  textBesideCalls: true,
  reasoning: "plain",
  sampling: "both",
  maxTokens: Number.POSITIVE_INFINITY,
  cacheMinimum: undefined,
  cachesTools: true,
  structured: true,
};

/** Every row that matches applies, later rows over earlier ones. */
const ROWS: [RegExp, Partial<Family>][] = [
  [/^arn:/, { reasoning: "signed", cacheMinimum: 1024 }],
  [/^(amazon\.nova|meta|mistral|cohere|ai21|writer)/, { startsWithUser: true }],
  [/^(meta|mistral|writer)\./, { streamsTools: false, textBesideResults: false }],
  [/^amazon\.nova/, { cacheMinimum: 1024, cachesTools: false }],
  [/^amazon\.nova-(micro|lite)/, { cacheMinimum: 1536 }],
  [/^amazon\.nova-(micro|lite|pro)/, { maxTokens: 10_000 }],
  [/^amazon\.titan-text/, { system: false }],
  [/^anthropic\.claude-(fable|mythos|(opus|sonnet)-5-5)/, { toolChoices: ["auto"] }],
  [/^meta\./, { toolChoices: ["auto"] }],
  [/^meta\.llama3/, { textBesideCalls: false }],
  [/^mistral\.mistral-large/, { toolChoices: ["auto", "any"] }],
  [/^mistral\.(pixtral|devstral)/, { structured: false }],
  [/^writer\./, { status: false }],
  [/^xai\.grok/, { sampling: "none" }],
  [/^deepseek\.r1/, { reasoning: "refused" }],
  [/^(amazon\.(nova-micro|titan-text)|deepseek\.|openai\.gpt-oss|meta\.llama3-(1|3|2-[13]b))/, { images: false }],
  [
    /^(deepseek\.r1|amazon\.titan-text|anthropic\.claude-(v2|instant)|ai21\.jamba-instruct|meta\.llama3-2-[13]b)/,
    { tools: false, structured: false },
  ],
];

export const PROFILE_PREFIX = /^(us|eu|apac|jp|au|ca|global|us-gov)\./;

export function familyOf(modelId: string, { aliases = {}, toolSupport = true }: MockModelOptions): Family {
  const named = modelId.replace(/^arn:.*:(inference-profile|foundation-model)\//, "");
  const id = (Object.hasOwn(aliases, modelId) ? String(aliases[modelId]) : named).replace(PROFILE_PREFIX, "");
  if (!/^(arn:aws[\w-]*:(bedrock|sagemaker):.+|[a-z0-9-]+\.[\w.:-]+)$/.test(id)) {
    refuse("The provided model identifier is invalid.");
  }
  const rows = ROWS.filter(([pattern]) => pattern.test(id)).map(([, row]) => row);
  return Object.assign({ id }, LENIENT, claudeFamily(id), ...rows, toolSupport ? {} : { tools: false });
}

function claudeFamily(id: string): Partial<Family> {
  if (!id.startsWith("anthropic.claude")) return {};
  const [, major = "2", minor = "0"] = /claude-(?:[a-z]+-)?(\d)(?:-(\d)(?!\d))?/.exec(id) ?? [];
  const version = Number(`${major}.${minor}`);
  const [haiku, opus] = [id.includes("haiku"), id.includes("opus")];
  return {
    claude: version,
    needsProfile: version >= 4,
    prefill: version < 4.6,
    forcesWhileThinking: version >= 4.8,
    bindsReasoning: version >= 5.1,
    reasoning: "signed",
    sampling: version >= 4.7 ? "none" : version >= 4.1 ? "either" : "both",
    maxTokens: version >= 4.6 ? 128_000 : version >= 3.7 ? 65_536 : 8192,
    cacheMinimum: claudeCacheMinimum(version, { haiku, opus }),
    structured: version === 4.5 || version === 4.6,
  };
}

function claudeCacheMinimum(version: number, { haiku, opus }: { haiku: boolean; opus: boolean }): number | undefined {
  if (version < 3.7) return version === 3.5 && haiku ? 2048 : undefined;
  if (version >= 4.5 && (haiku || opus)) return 4096;
  return version === 4.6 ? 2048 : 1024;
}
