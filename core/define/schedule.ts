import { OutlastError } from "../base/errors.ts";
import type { RetryOptions } from "../base/retry.ts";
import type { Duration } from "../base/time.ts";
import type { TurnErrorReason, TurnFailure } from "../journal/turn-error.ts";
import type { Usage } from "../journal/usage.ts";
import type { Priority } from "../wire/quota.ts";
import type { Actor } from "./tool.ts";

/** What a schedule sends, and when. It is plain data, which Temporal keeps. */
export interface ScheduleOptions<AgentName extends string = string> {
  agent: AgentName;
  /** Five fields from the minute on, six from the second on, or a name such as `"@daily"`. */
  cron: string;
  /** The IANA zone whose clock `cron` reads. Default `"UTC"`. */
  timeZone?: string | undefined;
  message: string;
  /** Default `{ id: "anonymous" }`. A run has no token: it gets one from the config's `credentials`. */
  actor?: Actor | undefined;
  /** Default `"batch"`, which goes after live turns. */
  priority?: Priority | undefined;
  /** Each run starts up to this much later, at random. */
  jitter?: Duration | undefined;
  /** If the last run is still going: skip the new one (the default), queue it, or cancel the old one (`"replace"`). */
  overlap?: Overlap | undefined;
  /** A run that was missed while Temporal was down still starts, if it is no later than this. Default `"1h"`. */
  catchUp?: Duration | undefined;
  /** A turn that takes longer is stopped, and its run fails. Default `"6h"`. */
  deadline?: Duration | undefined;
  /** How many earlier runs' answers a run is told of. Default 5. */
  memory?: number | undefined;
  /** How `onResult` is retried. Default: 10 attempts, waiting 1 s, then twice as long each time. */
  resultRetry?: RetryOptions | undefined;
}

export type Overlap = "skip" | "queue" | "replace";

/** A schedule in the config. */
export interface Schedule extends ScheduleOptions {
  /** Delivers each run's answer or failure, durably. It takes the place of the agent's. */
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
