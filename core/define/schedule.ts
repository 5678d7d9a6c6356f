import { OutlastError } from "../base/errors.ts";
import type { RetryOptions } from "../base/retry.ts";
import type { Duration } from "../base/time.ts";
import type { TurnErrorReason, TurnFailure } from "../journal/turn-error.ts";
import type { Usage } from "../journal/usage.ts";
import type { Priority } from "../wire/quota.ts";
import type { Actor } from "./tool.ts";

/** What a schedule sends, and when. It is plain data, which Temporal keeps. */
export interface ScheduleOptions<AgentName extends string = string> {
  /** The name of the agent to run. */
  agent: AgentName;
  /**
   * The times to run at: five fields from the minute on, six from the second on, or a name such as `"@daily"`.
   * @see docs/reference/schedules.md#times
   */
  cron: string;
  /** The IANA time zone of `cron`. The agent's `timeZone` does not apply. Default `"UTC"`. */
  timeZone?: string | undefined;
  /** The message that each run sends the agent, of up to 32 KB. */
  message: string;
  /**
   * The user whom a run acts for, as `{ id, tenant, claims }`. A run has no token, so the config's `credentials`
   * supplies any that MCP servers need. Default `{ id: "anonymous" }`.
   * @see docs/reference/identity.md#unattended-runs-and-expired-tokens
   */
  actor?: Actor | undefined;
  /**
   * `"batch"` runs go after live turns, and `"live"` runs rank with them. Default `"batch"`.
   * @see docs/reference/quota.md#priority
   */
  priority?: Priority | undefined;
  /** Delays each run by a random time up to this long, but never past the next run's time. */
  jitter?: Duration | undefined;
  /**
   * What to do if a run is due while the last is still going. `"skip"` drops the new run, `"queue"` lets one run wait,
   * and `"replace"` cancels the old run. Default `"skip"`.
   */
  overlap?: Overlap | undefined;
  /**
   * How late a run may start, if its time passed while Temporal itself was down. It must be at least `"10s"`. Default
   * `"1h"`.
   */
  catchUp?: Duration | undefined;
  /**
   * A turn that takes longer is stopped, and its run fails. Default `"6h"`.
   * @see docs/reference/schedules.md#deadline
   */
  deadline?: Duration | undefined;
  /** How many earlier runs' answers the model is told of, from 0 to 20. Default 5. */
  memory?: number | undefined;
  /**
   * How `onResult` is retried. The default lasts just over an hour. Default `{ attempts: 21, delay: "1s", factor: 2,
   * maxDelay: "5m" }`.
   */
  resultRetry?: RetryOptions | undefined;
}

export type Overlap = "skip" | "queue" | "replace";

/** A schedule in the config. */
export interface Schedule extends ScheduleOptions {
  /** Delivers each run's answer or failure, durably. Default: the agent's. @see docs/reference/schedules.md#results */
  onResult?(result: RunResult, context: ResultContext): unknown;
}

/** What a scheduled run knows of itself. Times are in ISO 8601. */
export interface ScheduledRun {
  /** The schedule's name. */
  name: string;
  /** The time that the run was due. Jitter, an outage or a backfill makes it start later. */
  scheduledAt: string;
  timeZone: string;
  /** The schedule's most recent runs, oldest first. */
  earlier: RunSummary[];
}

export interface RunSummary {
  scheduledAt: string;
  /** The start of its answer. Unset if its turn failed. */
  summary?: string;
  /** Why the run failed. With `undelivered`, it had an answer and `onResult` kept failing. */
  error?: { reason: TurnErrorReason | "undelivered"; message: string };
}

/** How a scheduled run ended. It has either `answer` or `error`. */
export type RunResult<Output = unknown> = { schedule: string; scheduledAt: string; steps: number; usage: Usage } & (
  | { answer: { text: string; output: Output }; error?: undefined }
  | { answer?: undefined; error: Pick<TurnFailure, "reason" | "message"> }
);

export interface ResultContext {
  actor: Actor;
  workflowId: string;
  /** The same for every attempt to deliver this result, and different for every other. */
  idempotencyKey: string;
  /** The number of this attempt, from 1. */
  attempt: number;
  signal: AbortSignal;
}

/** A schedule does not exist, has a run under way, or belongs to someone else: the config, or a client. */
export class ScheduleError extends OutlastError {
  override name = "ScheduleError";
  readonly code: "not_found" | "running" | "conflict";

  constructor(code: ScheduleError["code"], message: string) {
    super(message);
    this.code = code;
  }
}
