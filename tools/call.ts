import { Deadline, timedOut } from "../core/base/abort.ts";
import { DEFAULTS } from "../core/base/defaults.ts";
import { ToolError } from "../core/base/errors.ts";
import type { Json, JsonObject } from "../core/base/json.ts";
import { causeOf } from "../core/base/text.ts";
import { toMs } from "../core/base/time.ts";
import { foreignOf } from "../core/define/foreign-tool.ts";
import type { Guard, PromptMessage } from "../core/define/model.ts";
import type { AnyTool, ToolContext } from "../core/define/tool.ts";
import type { Outcome } from "../core/journal/outcome.ts";
import type { ToolSpec } from "../core/journal/spec.ts";
import type { CallResult, CallTask } from "../core/wire/activities.ts";
import type { HolderRef } from "../core/wire/effect.ts";
import type { ElicitReply, HeldQuestion, Links, Paused } from "../core/wire/paused.ts";
import type { Stores } from "../stores/index.ts";
import type { Claims } from "../temporal/claims.ts";
import { idempotencyKeyOf } from "./effect.ts";
import { type Wishing, wake } from "./wake.ts";

/** How an attempt ends. It is the recorded CallResult, except that the activity adds the earlier failures to a `retry`. */
export type AttemptResult =
  Exclude<CallResult, { type: "retry" }> | Omit<Extract<CallResult, { type: "retry" }>, "failures" | "checkpoint">;

/** One attempt at a call: its task, its tool, and what the pipeline needs from the worker and from Temporal. */
export interface Call extends Wishing {
  name: string;
  tool: AnyTool;
  /** From this worker's config. After a deploy, its policy may differ from the recorded `task.policy`. */
  spec: ToolSpec;
  task: CallTask;
  attempt: number;
  workflowId: string;
  /** An earlier attempt passed every gate and began its effect. */
  hasBegun: boolean;
  signal: AbortSignal;
  stores: Stores;
  guard: Guard | undefined;
  /** Makes it durable that the effect is about to begin. If this throws, the effect must not begin. */
  mark(mark: string, holds?: HolderRef): Promise<void>;
  claims: Claims;
  /** This machine's clock is at least this far behind Temporal's. A claim's deadline is on Temporal's clock. */
  clockBehindMs: number;
  /** Whether Temporal has given this attempt up, so that its result would reach nobody. */
  isLost(): Promise<boolean>;
  /** Whether that workflow has closed, or Temporal no longer has it. */
  isGone(workflowId: string, runId?: string): Promise<boolean>;
  run: { workflowId: string; runId: string };
  /** Whether Temporal still has that run, open or closed. */
  hasRun(run: Call["run"]): Promise<boolean>;
  /** Aborts when the worker closes. */
  closing: AbortSignal;
  /** What a worker needs to resolve this call's tool again after its turn has ended. */
  home(): Promise<NonNullable<CallTask["home"]>>;
  /** What the model had read when it made the call, without files. It may cost a query. */
  messages(): Promise<PromptMessage[]>;
  /** The resources that earlier results in the model's context have linked to. It may cost a query. */
  givenLinks(): Promise<Links[]>;
  /** Those that this call's own result links to. */
  links?: Links | undefined;
  /** Puts an MCP server's question to the user, and waits. It rejects if the attempt ends, or `withdrawn` aborts. */
  ask(held: HeldQuestion, withdrawn?: AbortSignal): Promise<ElicitReply>;
  /** Its result may depend on the user's answer. */
  hasAsked?: true;
  /** Set once the tool runs. It stops the tool's timeout, for about `ms` at most, until its result is called. */
  stopClock?(ms: number): () => void;
  /** Whether the call was cancelled, which an attempt that its worker ends was not. */
  isCancelled(): boolean;
  progress(text: string): void;
  checkpoint(state: Json): Promise<void>;
  lastCheckpoint: Json | undefined;
  log(level: "info" | "warn", message: string, error?: unknown): void;
  /** For a `detail` or an error that may quote content. By default both stay out of the log. */
  logDetail(level: "info" | "warn", event: string, detail: string, error?: unknown): void;
}

export interface Arguments {
  type: "arguments";
  /** As they are hashed, approved and recorded. */
  json: JsonObject;
  /** As the tool receives them. It is `never` only because the tool's own type is unknown here. */
  value: never;
  /** The repairs that were made to what the model sent, one sentence each. */
  mends: string[];
  /** Tells the model which keys were dropped. Otherwise it would assume that they were used. */
  note?: string;
  /** What makes two calls the same effect: the tool's key, or else the arguments in the form that equal calls share. */
  effect: { key: string } | { input: Json };
  /** Written to Temporal just before the effect begins. Unset for a `read` tool. */
  mark: string | undefined;
  /** The idempotency keys that equal calls had, in any conversation, and that were undone. */
  undone?: string[];
}

export function endWith(outcome: Outcome): AttemptResult {
  return { type: "outcome", outcome };
}

export function notStarted(error: unknown): AttemptResult {
  return { type: "retry", error: { kind: "unavailable", message: `It did not start: ${causeOf(error)}` } };
}

const callsByContext = new WeakMap<ToolContext, Call>();

export function contextOf(call: Call, args: Arguments, signal: AbortSignal): ToolContext {
  const { task, attempt, workflowId, progress, checkpoint, lastCheckpoint } = call;
  const { actor, callId } = task;
  const idempotencyKey = idempotencyKeyOf(call, args);
  const context = {
    actor,
    callId,
    attempt,
    workflowId,
    progress,
    checkpoint,
    lastCheckpoint,
    idempotencyKey,
    signal,
    wake: wake.bind(null, call),
  };
  callsByContext.set(context, call);
  return context;
}

/** For an adapted tool that needs more than its context has. A context that a test made itself has no call. */
export function callOf(context: ToolContext): Call | undefined {
  return callsByContext.get(context);
}

export function toolDeadline({ tool, signal }: Call): Deadline {
  // A workflow's timeout may be months, and says nothing of the functions that run here.
  const timeout = (foreignOf(tool)?.type !== "workflow" && tool.timeout) || DEFAULTS.tool.timeout;
  return new Deadline(signal).in(toMs(timeout), () => timedOut(`It did not finish within ${timeout}.`));
}

/** What an MCP tool returns in place of a result, for the workflow to go on from. */
export class Pause {
  readonly paused: Paused;

  constructor(paused: Paused) {
    this.paused = paused;
  }
}

/** A final failure that may have come after the effect. The call is an error, and keeps its claim. */
export class UnprovenFailure extends ToolError {}
