import type { Json, JsonObject } from "../base/json.ts";
import type { RetryOptions } from "../base/retry.ts";
import type { Duration } from "../base/time.ts";
import type { Price, Usage } from "../journal/usage.ts";
import type { MediaType } from "./attachment.ts";

/** What `bedrock()`, `openaiCompatible()` and `aiSdkModel()` return. For another provider, supply `generate`. */
export interface Model<Options extends ModelOptions = ModelOptions> {
  provider: string;
  id: string;
  options: Options;
  generate?: Generate;
}

export interface ModelOptions {
  /**
   * `"native"` uses the provider's tool calling, and `"prompt"` describes the tools in the system prompt. `"auto"` does
   * the second if the profile or the provider says that the model has no tools. Default `"auto"`.
   * @see docs/reference/prompted-tools.md
   */
  toolCalling?: "auto" | "native" | "prompt";
  /**
   * The size of the model's context window, in tokens. It decides when the context is compacted. Default: from the
   * profile.
   */
  contextWindow?: number;
  /**
   * The longest reply, in tokens, up to half the window. Bedrock reserves this many from your quota, so keep it modest.
   * Default: from the profile, and at most a quarter of the window.
   */
  maxTokens?: number;
  /** The sampling temperature. Some models refuse it. Default: not sent. */
  temperature?: number;
  /** The time limit for each attempt. Default `"10m"`. */
  timeout?: Duration;
  /**
   * An attempt fails once the provider has been silent for this long. The default does not apply to a Bedrock model
   * that cannot stream tools. Default `"60s"`.
   */
  idleTimeout?: Duration;
  /**
   * Makes a turn give up on this model after `{ attempts, delay, factor, maxDelay }`. Those fields default to 6
   * attempts (3 with a backup model), 1 s, 2 and 30 s. Default: a turn retries throttling, 5xx and lost connections for
   * an hour.
   * @see docs/reference/models.md#outages
   */
  retry?: RetryOptions;
  /** The price of a million tokens, as `{ input, output, cacheRead, cacheWrite }`. The last two default to `input`. */
  price?: Price;
  /**
   * What the provider allows all the workers of a task queue together, as `{ tokensPerMinute, requestsPerMinute }`.
   * Default: learned from throttling.
   * @see docs/reference/quota.md
   */
  quota?: Quota;
}

export interface Quota {
  /** Counted as Bedrock does: input, cache writes, and output, which counts five times for Claude 3.7 and later. */
  tokensPerMinute?: number | undefined;
  requestsPerMinute?: number | undefined;
}

/** One attempt at one reply. It throws a ModelError, or `signal.reason` once aborted, and never retries. */
export type Generate = (prompt: Prompt, context: GenerateContext) => Promise<Generation>;

export interface GenerateContext {
  signal: AbortSignal;
  /** The text deltas, joined, should equal the text parts of the generation, joined. */
  onDelta(kind: "text" | "reasoning", text: string): void;
  /** Call it whenever the provider sends anything. It restarts the idle timeout. */
  onAlive(): void;
  /** Reports the cost of a request that was sent only to find out what the provider takes, or what the model meant. */
  onProbe?(usage: Usage): void;
}

/**
 * A provider-neutral request. Its messages start and end with the user, alternate, and are never empty; no text is
 * blank; and each call is answered, in order, by the results that open the next message.
 */
export interface Prompt {
  /** May be empty. */
  system: string;
  messages: PromptMessage[];
  tools: PromptTool[];
  /** `"none"` asks for an answer with no calls, though the messages may hold earlier ones. */
  toolChoice: "auto" | "none" | "required" | { tool: string };
  /** The JSON Schema that a final answer's text must match. */
  output?: JsonObject;
}

export interface PromptTool {
  name: string;
  description: string;
  schema: JsonObject;
}

export type PromptMessage =
  | { role: "user"; parts: (ResultPart | TextPart | FilePart)[] }
  /** `model` is the label of the model that wrote it. There is at least one text or call part. */
  | { role: "assistant"; model: string; parts: (TextPart | ReasoningPart | CallPart)[]; fallbacks?: string[] };

export interface TextPart {
  type: "text";
  text: string;
  /** In a user's message, marks what Outlast has added, such as the time. */
  aside?: true;
  /** In a reply, the provider's metadata, which goes back as that of reasoning does. */
  opaque?: JsonObject;
}

export interface ReasoningPart {
  type: "reasoning";
  text: string;
  /** Signatures and the like, to be sent back unchanged, and only to the model that made them. */
  opaque?: JsonObject;
}

export interface CallPart {
  type: "call";
  /** Outlast's id for the call. It is unique in the conversation, and matches `[a-z0-9_]{1,32}`. */
  id: string;
  /** The name as the model wrote it. There may be no such tool, and the provider may refuse the name. */
  tool: string;
  input: JsonObject;
  /** The provider's own id, which may repeat or be illegal elsewhere. */
  providerId?: string;
  opaque?: JsonObject;
}

export interface ResultPart {
  type: "result";
  /** The id of the call that it answers. */
  id: string;
  isError: boolean;
  /** Any JSON value but a blank string. */
  content: Json;
  files: FilePart[];
}

export interface FilePart {
  type: "file";
  mediaType: MediaType;
  name: string;
  data: Uint8Array;
}

export interface Generation {
  parts: (TextPart | ReasoningPart | ProposedCall)[];
  /**
   * `end` is any orderly finish, with calls or without: the parts tell which. `length` means that the reply was cut
   * off, and `blocked` that a guardrail or content filter stopped it, in which case the text is its explanation.
   */
  stop: "end" | "length" | "blocked";
  usage: Usage;
  /** A guardrail masked some of the text. */
  masked?: boolean;
  /** Why the reply is not a usable answer, such as a call written as plain text. The model is told this. */
  correction?: string;
  /** Each becomes a `warning` event, once in a conversation. */
  warnings?: string[];
  /** Set by Outlast: how the request was simplified for the provider to accept it. Later requests do the same. */
  fallbacks?: string[];
}

export interface ProposedCall {
  type: "call";
  tool: string;
  /** Exactly as the model wrote them, valid JSON or not. Empty means no arguments. */
  arguments: string;
  /** The reply ended inside this call. */
  cutOff?: boolean;
  providerId?: string;
  opaque?: JsonObject;
}

/**
 * - `throttled`, `unavailable` and `malformed` are retried.
 * - `overflow` compacts the context first.
 * - `rejected` (this request) is sent again in plainer forms, and is final if none is taken.
 * - `auth` (credentials, permissions, an unknown model) is final.
 */
export type ModelErrorKind = "throttled" | "unavailable" | "malformed" | "overflow" | "auth" | "rejected";

export class ModelError extends Error {
  override name = "ModelError";
  readonly kind: ModelErrorKind;
  readonly retryAfterMs: number | undefined;

  constructor(kind: ModelErrorKind, message: string, options: ErrorOptions & { retryAfterMs?: number } = {}) {
    super(message, options);
    this.kind = kind;
    this.retryAfterMs = options.retryAfterMs;
  }
}

/** Checks text that the provider's own guardrail does not see. It throws if the guardrail cannot be reached. */
export type Guard = (text: string, about: "arguments" | "result", signal: AbortSignal) => Promise<GuardVerdict>;

/** `text` is the masked text, or the guardrail's explanation of a block. */
export type GuardVerdict = { action: "pass" } | { action: "masked" | "blocked"; text: string };

/** How a model is named in the journal and on the command line. */
export function modelLabel(model: Pick<Model, "provider" | "id">): string {
  return `${model.provider}:${model.id}`;
}
