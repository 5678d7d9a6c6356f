import { z } from "zod";
import type { JsonObject } from "../base/json.ts";
import { jsonObject } from "../checks/input-schemas.ts";
import { httpUrlOption, modelIdOption, modelOptionsShape } from "../checks/model.ts";
import { checkOptions, optionsObject } from "../checks/options.ts";
import type { Model, ModelOptions } from "./model.ts";

/** A model behind OpenAI's chat completions protocol: OpenAI itself, Ollama, llama.cpp, vLLM or a gateway. */
export function openaiCompatible(id: string, options: OpenAICompatibleOptions): Model<OpenAICompatibleOptions> {
  checkOptions(modelIdOption, id, "openaiCompatible(id)");
  checkOptions(openaiOptions, options ?? {}, `openaiCompatible(${JSON.stringify(id)})`);
  return { provider: "openai", id, options };
}

export interface OpenAICompatibleOptions extends ModelOptions {
  /** The URL that `/chat/completions` is added to, like `http://localhost:11434/v1`. Redirects are not followed. */
  baseURL: string;
  /** Sent as a bearer token. It is never read from the environment, so no key goes to a server by accident. */
  apiKey?: string | undefined;
  /** Headers for each request. */
  headers?: Record<string, string>;
  /**
   * Overrides what Outlast assumes that this server accepts. Default: by the URL and the id.
   * @see docs/reference/models.md#profiles
   */
  profile?: Partial<OpenAIProfile>;
  /** Added to the body of each request, like `{ reasoning_effort: "low" }`. */
  requestFields?: JsonObject;
}

/** What a server and its model accept. */
export interface OpenAIProfile {
  /** Has native tool calling. Without it, `toolCalling: "auto"` describes the tools in the system prompt. */
  tools: boolean;
  maxTokensField: "max_tokens" | "max_completion_tokens";
  /** Takes a `tool_choice` that forces a call. */
  toolChoice: boolean;
  /** Takes a user message straight after tool results. */
  textAfterResults: boolean;
  /** Wants call ids of nine letters and digits. */
  shortCallIds: boolean;
  /** Refuses a tool with an argument named like `$filter` or `page[size]`. */
  plainArgumentNames: boolean;
  systemPrompt: boolean;
  images: boolean;
  /** Takes PDF files. */
  documents: boolean;
  /** `"alone"` enforces an output schema only in a request that has no tools. */
  structuredOutput: "none" | "alone" | "with-tools";
  /** Takes `stream_options.include_usage`. */
  streamUsage: boolean;
  /** Takes `content: ""` beside calls. Without it, `null` is sent. */
  emptyContent: boolean;
  /** Which assistant messages carry plain reasoning back: those with calls, or all of them. */
  reasoningReplay: "calls" | "all";
  /** In a request with tools, whether `reasoning_effort` is kept, set to `"none"` or left out. */
  effortWithTools: "kept" | "none" | "unset";
}

const OWN_FIELDS = ["model", "messages", "tools", "tool_choice", "stream", "n", "max_tokens", "max_completion_tokens"];

// fetch quotes a bad header value in its error, so a key is checked here, where it can be refused without being shown.
const headerValue = z.string().regex(/^[\x20-\x7e]*$/, "expected printable ASCII on one line");

const openaiOptions = optionsObject({
  ...modelOptionsShape,
  baseURL: httpUrlOption,
  apiKey: headerValue.optional(),
  headers: z.record(z.string().regex(/^[\w!#$%&'*+.^`|~-]+$/), headerValue).optional(),
  profile: optionsObject({
    tools: z.boolean(),
    maxTokensField: z.enum(["max_tokens", "max_completion_tokens"]),
    toolChoice: z.boolean(),
    textAfterResults: z.boolean(),
    shortCallIds: z.boolean(),
    plainArgumentNames: z.boolean(),
    systemPrompt: z.boolean(),
    images: z.boolean(),
    documents: z.boolean(),
    structuredOutput: z.enum(["none", "alone", "with-tools"]),
    streamUsage: z.boolean(),
    emptyContent: z.boolean(),
    reasoningReplay: z.enum(["calls", "all"]),
    effortWithTools: z.enum(["kept", "none", "unset"]),
  })
    .partial()
    .optional(),
  requestFields: jsonObject
    .refine((fields) => !OWN_FIELDS.some((name) => name in fields), `Outlast itself sets ${OWN_FIELDS.join(", ")}`)
    .optional(),
});
