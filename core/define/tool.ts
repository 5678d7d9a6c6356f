import type { z } from "zod";
import type { Json } from "../base/json.ts";
import type { RetryOptions } from "../base/retry.ts";
import type { Duration } from "../base/time.ts";
import type { StandardSchema } from "./standard-schema.ts";

/** Declares a tool. It only gives the functions their types: `defineConfig` checks the options. */
export function defineTool<Input extends Schema, Result>(tool: Tool<Input, Result>): Tool<Input, Result> {
  return tool;
}

/**
 * - `read` changes nothing.
 * - `idempotent` may run again with the same `idempotencyKey` and do no more harm.
 * - `once` must never run twice, whoever asks again. If its outcome is lost, the call is `unknown`.
 */
export type Effect = "read" | "idempotent" | "once";

export type Validation = "lenient" | "strict";

/** The user that an agent acts for. It comes from the caller, never from the model. */
export interface Actor {
  id: string;
  /** The customer or organisation that the user acts in. The same id in another tenant is another actor. */
  tenant?: string | undefined;
  /** Who gave out the id. The gateway sets it to a token's `iss`, since two issuers may give out the same id. */
  issuer?: string | undefined;
  claims?: { [name: string]: Json };
}

export interface ToolContext {
  /** `{ id: "anonymous" }` if the caller named nobody. */
  actor: Actor;
  /** Aborts on a timeout, a cancel or the worker's shutdown. */
  signal: AbortSignal;
  /** The same for every attempt of this call. For an `idempotent` tool, also for each call that is the same effect. */
  idempotencyKey: string;
  /** The number of this attempt, from 1. */
  attempt: number;
  callId: string;
  workflowId: string;
  /** Sends a `call_progress` event to the clients that follow the conversation. */
  progress(text: string): void;
  /** Saves up to 16 KB for the next attempt, which finds it in `lastCheckpoint`. It resolves once Temporal has it. */
  checkpoint(state: Json): Promise<void>;
  /** What an earlier attempt saved last. */
  lastCheckpoint: Json | undefined;
  /** Has the conversation start a turn later, unless this attempt fails. It throws on a mistake in the options. */
  wake(options: WakeOptions): void;
}

/** `at` is in ISO 8601, and in the agent's time zone if it has no offset. The model is given `message` then. */
export type WakeOptions = { message: string } & (
  | { after: Duration; at?: undefined }
  | { at: Date | string; after?: undefined }
);

export type KeyContext = Pick<ToolContext, "actor" | "workflowId" | "signal">;

export type MaybePromise<T> = T | Promise<T>;

export type ToolInput<Input> = Parsed<Input, { [key: string]: unknown }>;

/** What `reconcile` found out. Undefined means that it cannot tell. */
export type Reconciled<Result> = { happened: true; result?: Result } | { happened: false } | undefined;

export interface RateLimit {
  calls: number;
  per: Duration;
  /** `"actor"` gives each actor a limit of their own. Default `"tool"`: one limit for everyone. */
  scope?: "tool" | "actor";
}

/**
 * A class, since TypeScript leaves a class's methods out of the type of a spread. So `{ ...tool, run }` may change the
 * type of the result without having to clear an `undo` that the tool never had.
 */
declare class UndoOption<Input, Result> {
  /**
   * `(input, result, context)` takes a call back, at most once. `result` is the JSON of all that the call returned.
   * @see docs/reference/undo.md
   */
  undo?(input: ToolInput<Input>, result: NoInfer<Result>, context: ToolContext): unknown;
}

export interface ToolOptions<Input extends Schema, Result> extends UndoOption<Input, Result> {
  /** Tells the model what the tool does. */
  description: string;
  /** The schema of the arguments, which must be an object. @see docs/reference/tools.md#schemas */
  input: Input;
  /** A schema for the result. A result that does not match is an error, and the call is not retried. */
  output?: Schema;
  /**
   * Whether the tool only reads (`"read"`), is safe to repeat (`"idempotent"`) or must never run twice (`"once"`).
   * @see docs/reference/tools.md#effects-and-errors
   */
  effect: Effect;
  /**
   * Calls for which this function returns the same key are one effect, in any conversation of the namespace. Without
   * it, calls are one effect if their arguments are equal and they serve the same user message.
   * @see docs/reference/effects.md#what-counts-as-the-same-effect
   */
  key?: (input: ToolInput<Input>, context: KeyContext) => MaybePromise<string>;
  /** For a `once` tool: how long a key blocks a repeat after its call took effect. Default `"90d"`. */
  keyFor?: Duration;
  /** Lets calls with equal arguments each take effect, like throws of a die. Default `false`. */
  repeatable?: boolean;
  /**
   * The time limit for each attempt. It aborts `context.signal`, but cannot stop code that ignores the signal. Default
   * `"60s"`.
   */
  timeout?: Duration;
  /**
   * How long a worker may be silent before it counts as dead. Raise it for a tool that blocks the event loop. It also
   * limits the time for checks. Default `"10s"`.
   * @see docs/reference/tools.md#checks
   */
  heartbeatTimeout?: Duration;
  /**
   * How often a failed call is tried, and how long it waits between attempts. Default `{ attempts: 3, delay: "1s",
   * factor: 2, maxDelay: "30s" }`.
   */
  retry?: RetryOptions;
  /**
   * `"lenient"` repairs small mistakes in the arguments, and `"strict"` refuses them. Default: the agent's, or
   * `"lenient"`.
   * @see docs/reference/tools.md#repairs
   */
  validation?: Validation;
  /** The model is not told of this tool, and cannot call it. Hooks can. Default `false`. */
  hidden?: boolean;
  /**
   * `(input, context)` runs before each call. Return `true` to allow the call. Return a reason or `false`, or throw, to
   * refuse it.
   * @see docs/reference/tools.md#checks
   */
  // biome-ignore lint/suspicious/noConfusingVoidType: a check that only throws returns void.
  check?: (input: ToolInput<Input>, context: ToolContext) => MaybePromise<string | boolean | undefined | void>;
  /** Limits how often the tool is called, as `{ calls, per, scope }`. @see docs/reference/tools.md#rate-limits */
  rateLimit?: RateLimit;
  /**
   * Makes a call wait until a person approves or denies it. Give `true`, or `(input, context) => boolean`. Default
   * `false`.
   * @see docs/reference/tools.md#approvals
   */
  needsApproval?: boolean | ((input: ToolInput<Input>, context: ToolContext) => MaybePromise<boolean>);
  /** How long this tool's requests wait for a decision. Default: the agent's, or `"7d"`. */
  requestTimeout?: Duration;
  /**
   * For a `read` tool: reuses the result of an equal call for this long. Each actor has their own cache, unless you
   * give `{ ttl, shared: true }`.
   * @see docs/reference/tools.md#cache
   */
  cache?: Duration | { ttl: Duration; shared?: boolean };
  /**
   * Whether a `read` tool's first attempt is a local activity. Default: once the tool has proved quick.
   * @see docs/reference/tools.md#inline-calls
   */
  inline?: boolean;
  /**
   * For a `once` tool: finds out whether a call with an unknown outcome took effect. It must not repeat the call.
   * @see docs/reference/effects.md#unknown-outcomes
   */
  reconcile?: (input: ToolInput<Input>, context: ToolContext) => MaybePromise<Reconciled<NoInfer<Result>>>;
  /**
   * For a `once` tool: `"report"` tells the model of an unknown outcome, and `"hold"` waits for an operator to settle
   * it. Default `"report"`.
   * @see docs/reference/effects.md#unknown-outcomes
   */
  onUnknown?: "report" | "hold";
  /**
   * The result to use when every attempt has failed: a value, or `(input, { error, ...context })`.
   * @see docs/reference/tools.md#fallback
   */
  fallback?: Json | ((input: ToolInput<Input>, context: ToolContext & { error: string }) => unknown);
  /**
   * `(result, { callId, input })` returns what the model reads in place of the result. `conversation.result(callId)`
   * still gives the whole result.
   */
  toModel?: (result: NoInfer<Result>, call: { callId: string; input: Json }) => unknown;
  /**
   * The model reads at most this many bytes of a result. A result that is cut stays valid JSON, and says how many items
   * were left out. Default 32,768.
   * @see docs/reference/conversations.md#large-results
   */
  maxResultBytes?: number;
  /**
   * Once a call has run for `after`, the turn goes on without it, and the conversation gets its result later.
   * @see docs/reference/long-tools.md#calls-in-the-background
   */
  background?: { after: Duration };
  /**
   * Runs this tool's calls and checks only on workers whose `toolQueue` has this name.
   * @see docs/reference/deployment.md#a-tools-own-workers
   */
  taskQueue?: string;
  /** How long a call waits for one of those workers before it fails as unavailable. Default `"1m"`. */
  queueTimeout?: Duration;
  /**
   * For a tool with no `run`: the user's browser runs it, so the conversation's owner may give its result. Default
   * `false`.
   * @see docs/reference/ai-sdk.md#tools-that-run-in-the-browser
   */
  browser?: boolean;
}

export interface Tool<Input extends Schema = Schema, Result = unknown> extends ToolOptions<Input, Result> {
  /**
   * `(input, context) => result` does the work. Without it, a call waits as a request until a client gives its result
   * with `resolve`.
   * @see docs/reference/long-tools.md#results-from-outside
   */
  run?: (input: ToolInput<Input>, context: ToolContext) => MaybePromise<Result>;
}

/** Any tool, whatever its schema. Its functions take `never`, so that each tool's own argument types fit. */
export type AnyTool = {
  [Key in keyof Tool]: Key extends "key" | "check" | "needsApproval" | "reconcile" | "fallback" | "toModel" | "run"
    ? WithAnyInput<Tool[Key]>
    : Key extends "undo"
      ? (input: never, result: never, context: ToolContext) => unknown
      : Tool[Key];
};

type WithAnyInput<F> = F extends (input: never, ...rest: infer Rest) => infer R
  ? (input: never, ...rest: Rest) => R
  : F;

/** Tools under the names that the model calls them by. */
export type ToolSet = { readonly [name: string]: AnyTool };

export type JsonSchema = { readonly [keyword: string]: unknown };

/** A zod schema, any other Standard Schema that can give a JSON Schema, or a plain JSON Schema. */
export type Schema = z.ZodType | StandardSchema | JsonSchema;

/** The type that a schema parses to. A plain JSON Schema carries no type, so it gives `Untyped`. */
export type Parsed<S, Untyped = unknown> = S extends z.ZodType ? z.output<S> : StandardType<S, "output", Untyped>;

/** What a schema takes, before its defaults and transforms. */
export type Unparsed<S, Untyped = unknown> = S extends z.ZodType ? z.input<S> : StandardType<S, "input", Untyped>;

/** What `z.toJSONSchema` returns has a Standard Schema's types too, but is checked as plain JSON Schema. */
type StandardType<S, Side extends "input" | "output", Untyped> =
  S extends StandardSchema<infer Input, infer Output>
    ? Required<S> extends { $schema: unknown }
      ? Untyped
      : { input: Input; output: Output }[Side]
    : Untyped;

export function isZodSchema(schema: unknown): schema is z.ZodType {
  return typeof schema === "object" && schema !== null && "_zod" in schema;
}
