import { Deadline, timedOut } from "../core/base/abort.ts";
import { DEFAULTS } from "../core/base/defaults.ts";
import { ToolError } from "../core/base/errors.ts";
import type { Json, JsonObject } from "../core/base/json.ts";
import { toMs } from "../core/base/time.ts";
import type { Guard } from "../core/define/model.ts";
import type { AnyTool, ToolContext } from "../core/define/tool.ts";
import type { ToolSpec } from "../core/journal/spec.ts";
import type { CallTask } from "../core/wire/activities.ts";
import type { HolderRef } from "../core/wire/effect.ts";
import type { Stores } from "../stores/index.ts";
import type { Claims } from "../temporal/claims.ts";

/** One attempt at a call, with what the worker lends it. */
export interface Call {
  name: string;
  tool: AnyTool;
  /** This worker's own, whose policy stands beside the recorded one in `task`. */
  spec: ToolSpec;
  task: CallTask;
  attempt: number;
  workflowId: string;
  /** An earlier attempt passed every gate and began its effect. */
  admitted: boolean;
  signal: AbortSignal;
  stores: Stores;
  guard: Guard | undefined;
  /** Makes it durable that the effect is about to begin. If this throws, the effect must not begin. */
  mark(mark: string, holds?: HolderRef): Promise<void>;
  claims: Claims;
  /** At least how far this machine's clock is behind Temporal's, by which a claim's deadline is judged. */
  clockBehindMs: number;
  /** Whether Temporal has given this attempt up, so that its result would reach nobody. */
  isLost(): Promise<boolean>;
  /** Whether that workflow has closed, or Temporal no longer has it. */
  isGone(workflowId: string): Promise<boolean>;
  run: { workflowId: string; runId: string };
  /** Whether Temporal still has that run, open or closed. */
  hasRun(run: Call["run"]): Promise<boolean>;
  /** Aborts when the worker closes. */
  closing: AbortSignal;
  /** Where the call's tool can be found again, after its turn. */
  home(): Promise<NonNullable<CallTask["home"]>>;
  progress(text: string): void;
  checkpoint(state: Json): Promise<void>;
  lastCheckpoint: Json | undefined;
  log(level: "info" | "warn", message: string, error?: unknown): void;
  /** For a `detail` or an error that may quote content. By default both stay out of the log. */
  logDetail(level: "info" | "warn", event: string, detail: string, error?: unknown): void;
}

export interface Arguments {
  /** As they are hashed, approved and recorded. */
  json: JsonObject;
  /** As the tool receives them. It is `never` only because the tool's own type is unknown here. */
  value: never;
  mends: string[];
  /** Tells the model of the keys that were dropped, which it would take to have counted. */
  note?: string;
  /** What makes two calls the same effect: the tool's key, or else the arguments in the form that equal calls share. */
  effect: { key: string } | { input: Json };
}

export function contextOf(call: Call, idempotencyKey: string, signal: AbortSignal): ToolContext {
  const { task, attempt, workflowId, progress, checkpoint, lastCheckpoint } = call;
  const { actor, callId } = task;
  return { actor, callId, attempt, workflowId, progress, checkpoint, lastCheckpoint, idempotencyKey, signal };
}

export function toolDeadline({ tool, signal }: Call): Deadline {
  const timeout = tool.timeout ?? DEFAULTS.tool.timeout;
  return new Deadline(signal).in(toMs(timeout), () => timedOut(`It did not finish within ${timeout}.`));
}

/** A failure for good that may have come after the effect. The call is an error, and keeps its claim. */
export class UnprovenFailure extends ToolError {}
