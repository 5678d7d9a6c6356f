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
  /** Has the conversation start a turn later, if this attempt succeeds. It throws on a mistake in the options. */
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
  /** Takes a call back, at most once. `result` is the JSON of all that the call returned. */
  undo?(input: ToolInput<Input>, result: NoInfer<Result>, context: ToolContext): unknown;
}

export interface ToolOptions<Input extends Schema, Result> extends UndoOption<Input, Result> {
  description: string;
  input: Input;
  /** A schema for the result. A result that does not match it is an error. */
  output?: Schema;
  /** Whether the tool only reads, is safe to repeat, or must never run twice. */
  effect: Effect;
  /**
   * Calls with the same key are one effect, in any conversation of the namespace. Without it, calls are one effect if
   * their arguments are equal and they serve the same user message.
   */
  key?: (input: ToolInput<Input>, context: KeyContext) => MaybePromise<string>;
  /** For `once` tools: how long a key blocks a repeat after its call took effect. Default `"90d"`. */
  keyFor?: Duration;
  /** Lets calls with equal arguments each take effect, like throws of a die. */
  repeatable?: boolean;
  /** The time limit for each attempt. Default `"60s"`. */
  timeout?: Duration;
  /** How long a call may miss heartbeats. Raise it for a tool that blocks the event loop. Default `"10s"`. */
  heartbeatTimeout?: Duration;
  /** Default: 3 attempts, waiting 1 s, then twice as long each time, up to 30 s. */
  retry?: RetryOptions;
  /** Whether small mistakes in the arguments are repaired (`"lenient"`) or refused. Default: the agent's setting. */
  validation?: Validation;
  /** The model is not told of this tool and cannot call it. Hooks can. */
  hidden?: boolean;
  /** Runs before each call. Return a reason or `false`, or throw, to refuse the call. */
  // biome-ignore lint/suspicious/noConfusingVoidType: a check that only throws returns void.
  check?: (input: ToolInput<Input>, context: ToolContext) => MaybePromise<string | boolean | undefined | void>;
  rateLimit?: RateLimit;
  /** Makes a call wait until a person approves or denies it. */
  needsApproval?: boolean | ((input: ToolInput<Input>, context: ToolContext) => MaybePromise<boolean>);
  /** How long this tool's requests wait for an answer. Default: the agent's. */
  requestTimeout?: Duration;
  /** For `read` tools: reuses the result of an equal call for this long. Each actor has their own, unless `shared`. */
  cache?: Duration | { ttl: Duration; shared?: boolean };
  /** Whether a `read` tool's first attempt is a local activity. Default: once the tool has proved quick. */
  inline?: boolean;
  /** For `once` tools: finds out whether a call with a lost outcome took effect. It must not repeat the call. */
  reconcile?: (input: ToolInput<Input>, context: ToolContext) => MaybePromise<Reconciled<NoInfer<Result>>>;
  /** For `once` tools: `"hold"` waits for an operator to settle an unknown outcome. Default `"report"`. */
  onUnknown?: "report" | "hold";
  /** The result to use when every attempt has failed. */
  fallback?: Json | ((input: ToolInput<Input>, context: ToolContext & { error: string }) => unknown);
  /** Returns what the model reads in place of the result. The caller can still get the whole result. */
  toModel?: (result: NoInfer<Result>, call: { callId: string; input: Json }) => unknown;
  /** The model reads at most this many bytes of a result. Default 32,768. */
  maxResultBytes?: number;
  /** Once a call has run for this long, the conversation goes on without it, and gets its result later. */
  background?: { after: Duration };
  /** Runs this tool's calls and checks only on workers whose `toolQueue` has this name. */
  taskQueue?: string;
  /** How long a call waits for one of those workers before it fails as unavailable. Default `"1m"`. */
  queueTimeout?: Duration;
  /** For a tool with no `run`: the user's browser runs it, so the conversation's owner may give its result. */
  browser?: boolean;
}

export interface Tool<Input extends Schema = Schema, Result = unknown> extends ToolOptions<Input, Result> {
  /** Does the work. Without it, a call waits as a request until a client gives its result with `resolve`. */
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
