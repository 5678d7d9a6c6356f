import type { MockFlavour } from "../types.ts";
import { Refusal, WireError } from "../wire.ts";

/** How one server departs from OpenAI's protocol. */
export interface Flavour {
  /** The `index` of each streamed call. */
  index: "counted" | "zero" | "absent";
  arguments: "fragments" | "whole" | "object";
  callIds: boolean;
  /** When a reply with calls ends with `stop` rather than `tool_calls`. */
  stopsWithCalls: "forced" | "streamed" | "always" | "gemini-3";
  reasoning: "hidden" | "reasoning" | "reasoning_content" | "inline" | "details";
  signsCalls: boolean;
  comments: boolean;
  ignores: ("max_completion_tokens" | "tool_choice")[];
  /** Whether the model's own chat template checks the messages. */
  template: boolean;
  errorShape: "openai" | "flat" | "numbered" | "google";
  /** Whether an upstream failure comes inside an HTTP 200. */
  failsWith200: boolean;
  /** Whether old messages are dropped to fit the window, with no error. */
  truncates: boolean;
  /** The `system_fingerprint` that gives the server away. */
  fingerprint?: string;
  overflow(tokens: number, window: number): WireError;
  noTools(model: string): Refusal;
}

const maximumContext = (tokens: number, window: number): string =>
  `This model's maximum context length is ${window} tokens. However, your messages resulted in ${tokens} tokens. Please reduce the length of the messages.`;

const llamaOverflow = (status: number) => (tokens: number, window: number) =>
  new WireError(status, "the request exceeds the available context size, try increasing it", {
    type: "exceed_context_size_error",
    fields: { n_prompt_tokens: tokens, n_ctx: window },
  });

const openai: Flavour = {
  index: "counted",
  arguments: "fragments",
  callIds: true,
  stopsWithCalls: "forced",
  reasoning: "hidden",
  signsCalls: false,
  comments: false,
  ignores: [],
  template: false,
  errorShape: "openai",
  failsWith200: false,
  truncates: false,
  overflow: (tokens, window) =>
    new WireError(400, maximumContext(tokens, window), {
      fields: { param: "messages", code: "context_length_exceeded" },
    }),
  noTools: () =>
    new Refusal(400, "Unsupported parameter: 'tools' is not supported with this model.", {
      fields: { param: "tools", code: "unsupported_parameter" },
    }),
};

const ollama: Flavour = {
  ...openai,
  index: "zero",
  arguments: "whole",
  stopsWithCalls: "always",
  reasoning: "reasoning",
  ignores: ["max_completion_tokens", "tool_choice"],
  truncates: true,
  fingerprint: "fp_ollama",
  overflow: () => new WireError(400, "the input length exceeds the context length"),
  noTools: (model) => new Refusal(400, `${model} does not support tools`, { type: "api_error" }),
};

const llamaCpp: Flavour = {
  ...openai,
  arguments: "object",
  reasoning: "reasoning_content",
  template: true,
  fingerprint: "b9222-mock",
  errorShape: "numbered",
  overflow: llamaOverflow(400),
  noTools: () => new Refusal(500, "tools param requires --jinja flag"),
};

const vllm: Flavour = {
  ...openai,
  reasoning: "reasoning",
  template: true,
  errorShape: "numbered",
  overflow: (tokens, window) => new WireError(400, maximumContext(tokens, window), { type: "BadRequestError" }),
  noTools: () =>
    new Refusal(400, '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set', {
      type: "BadRequestError",
    }),
};

/** Whether llama.cpp leaves out the tools, because the model's chat template has no place for them. */
export function dropsTools(flavour: Flavour, model: string): boolean {
  return flavour === llamaCpp && /smollm2|tinyllama/i.test(model);
}

export const FLAVOURS: Record<MockFlavour, Flavour> = {
  openai,
  ollama,
  "ollama-legacy": { ...ollama, index: "absent" },
  "llama.cpp": llamaCpp,
  "llama.cpp-legacy": {
    ...llamaCpp,
    arguments: "fragments",
    reasoning: "inline",
    ignores: ["max_completion_tokens"],
    overflow: llamaOverflow(500),
  },
  vllm,
  "vllm-legacy": { ...vllm, reasoning: "reasoning_content", errorShape: "flat" },
  gemini: {
    ...openai,
    index: "absent",
    arguments: "whole",
    callIds: false,
    stopsWithCalls: "streamed",
    signsCalls: true,
    errorShape: "google",
    overflow: (tokens, window) =>
      new WireError(400, `The input token count (${tokens}) exceeds the maximum number of tokens allowed (${window}).`),
    noTools: (model) => new Refusal(400, `Function calling is not enabled for models/${model}`),
  },
  openrouter: {
    ...openai,
    stopsWithCalls: "gemini-3",
    reasoning: "details",
    comments: true,
    errorShape: "numbered",
    failsWith200: true,
    overflow: (tokens, window) =>
      new WireError(
        400,
        `This endpoint's maximum context length is ${window} tokens. However, you requested about ${tokens} tokens.`,
      ),
    noTools: () => new Refusal(404, "No endpoints found that support tool use."),
  },
};
