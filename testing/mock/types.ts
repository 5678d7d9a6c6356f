import type { Json, JsonObject } from "../../core/base/json.ts";

export interface MockModel {
  /** Serves h2c and HTTP/1.1. The OpenAI protocol is under `/v1`. */
  readonly url: string;
  /** Points a child process's AWS SDK at the mock, with fake credentials. */
  readonly env: Record<string, string>;
  /** Every request that broke no rule, in order, including those answered with a fault or an overflow. */
  readonly requests: MockRequest[];
  /** Every request that broke a rule of the real service. */
  readonly refusals: MockRefusal[];
  /** Read at each request, so a test may change it. */
  readonly guardrail: MockGuardrail;
  /** Read at each request, so a test may change it. */
  readonly quota: MockQuota;
  /** The requests that the quota has taken and throttled, and the tokens that it has counted. */
  readonly quotaUsed: { taken: number; throttled: number; tokens: number };
  /** Replaces the behaviour. A script starts at its first reply. */
  play(behaviour: MockBehaviour): void;
  /** Stops listening and drops open connections. */
  close(): Promise<void>;
}

export interface MockModelOptions {
  /** Default: any free port. */
  port?: number;
  /** In tokens of 4 bytes. A longer request gets the model's overflow error. Default: no limit. */
  contextWindow?: number;
  guardrail?: MockGuardrail;
  /** For each model id. A request over it is throttled, and uses up no reply. Default: none. */
  quota?: MockQuota;
  /** With `false`, `requests` and `refusals` keep no content. Default: `true`. */
  record?: boolean;
  /** Which OpenAI-compatible server to imitate. Default: `"openai"`. */
  flavour?: MockFlavour;
  /** With `false`, every model refuses tools, in the words of its server. */
  toolSupport?: boolean;
  /** The client reads this in place of each broken rule's own message, as from a server with other words. */
  refusalText?: string;
  /** Maps an ARN to the Bedrock model id whose rules apply to it. */
  aliases?: Record<string, string>;
}

export type MockFlavour =
  | "openai"
  | "ollama"
  | "ollama-legacy"
  | "llama.cpp"
  | "llama.cpp-legacy"
  | "vllm"
  | "vllm-legacy"
  | "gemini"
  | "openrouter";

export interface MockQuota {
  requestsPerMinute?: number | undefined;
  /** A request reserves its input and its `maxTokens`, and is settled at its usage as Bedrock counts it. */
  tokensPerMinute?: number | undefined;
  /** How many seconds of the quota can be used at once. Default 60. */
  burstSeconds?: number | undefined;
}

export interface MockGuardrail {
  /** Text that contains one of these, in any case, is blocked. */
  block?: string[];
  /** Each is replaced with `{NAME}`. */
  mask?: string[];
  /** ApplyGuardrail answers 503. */
  unreachable?: boolean;
  /** ApplyGuardrail answers 429 this many times, counting down. */
  throttles?: number;
}

export type MockBehaviour = readonly MockReply[] | ((request: MockRequest) => MockReply | Promise<MockReply>);

export type MockReply = string | MockReplyParts;

export interface MockReplyParts {
  text?: string;
  /** Pieces of text that follow `text`, each sent when it is yielded. */
  stream?: AsyncIterable<string>;
  reasoning?: MockReasoning | readonly MockReasoning[];
  calls?: readonly MockCall[];
  /** Any stop reason, as it appears on the wire. */
  stop?: string;
  /** Replaces the estimate, field by field. */
  usage?: Partial<MockUsage>;
  fault?: MockFault;
  /** How an OpenAI-compatible server departs from the protocol in sending this reply. */
  quirk?: MockQuirk;
  /** Sent as it is, in place of everything else. */
  raw?: MockRawResponse;
}

export type MockQuirk =
  | "repeated_call"
  | "repeated_arguments"
  | "cumulative_arguments"
  | "no_finish_reason"
  | "unopened_think"
  | "thinking_parts"
  | "groq_usage"
  | "cache_outside_prompt"
  | "cache_write_as_read";

export type MockReasoning = string | { redacted: string };

export interface MockCall {
  tool: string;
  /** Any JSON. Default: no arguments. */
  input?: unknown;
  /** The raw text of the arguments, which may be broken. */
  arguments?: string;
  id?: string;
}

export interface MockUsage {
  /** Excludes cached tokens. */
  inputTokens: number;
  outputTokens: number;
  cacheReadTokens: number;
  cacheWriteTokens: number;
}

export type MockFault = MockErrorName | MockBreak | MockHttpError | MockStreamException;

/** An error response in place of the reply. */
export type MockErrorName =
  "throttle" | "unavailable" | "overflow" | "denied" | "internal" | "timeout" | "bad_credentials" | "no_credit";

/** A failure after the reply's content and before its stop reason. `hang` comes before the headers. */
export type MockBreak = "cut" | "stall" | "exception" | "half_frame" | "bad_crc" | "reset" | "drop" | "hang";

export interface MockHttpError {
  status: number;
  type?: string;
  message?: string;
  /** Seconds, or the text of the header. */
  retryAfter?: number | string;
}

export interface MockStreamException {
  /** Such as `"throttlingException"`. */
  exception: string;
  message?: string;
  /** Makes it the stream's first event. */
  first?: boolean;
}

export interface MockRawResponse {
  /** Default: 200. */
  status?: number;
  errorType?: string;
  headers?: Record<string, string>;
  /** Bedrock's frames, as bytes or base64. */
  eventStream?: Uint8Array | string;
  /** A string is sent as it is, anything else as JSON. */
  body?: Json;
}

/** A request as the model would see it, in one shape for both protocols. */
export interface MockRequest {
  protocol: "bedrock" | "openai";
  operation: "Converse" | "ConverseStream" | "ApplyGuardrail" | "CountTokens" | "ChatCompletions";
  /** For ApplyGuardrail, the guardrail's id. */
  modelId: string;
  headers: Record<string, string>;
  /** The JSON on the wire. */
  body: JsonObject;
  /** The size of the body. */
  bytes: number;
  system: string;
  tools: string[];
  /** `"auto"`, `"any"`, `"none"` or a tool, if it was sent and the server heeds it. */
  toolChoice?: string | { tool: string };
  /** The limit on output, if it was sent in a field that the server heeds. */
  maxTokens?: number;
  messages: MockMessage[];
  /** The latest text from the user, skipping blocks that are one bracketed line, as times and notices are. */
  text: string;
  /** How many assistant messages follow that text. */
  step: number;
  /** Those of the last message. */
  results: MockResult[];
  /** Aborts when the client hangs up. */
  signal: AbortSignal;
}

export interface MockMessage {
  role: "user" | "assistant";
  texts: string[];
  calls: { id: string; tool: string; input: Json }[];
  results: MockResult[];
  files: { format: string; name?: string; bytes: Uint8Array }[];
}

export interface MockResult {
  id: string;
  /** Bedrock's `status`. The OpenAI protocol has no such field, so there it is always false. */
  isError: boolean;
  /** Parsed if it is JSON, else the text. Several blocks give an array. */
  content: Json;
}

export interface MockRefusal {
  message: string;
  body: Json;
}
