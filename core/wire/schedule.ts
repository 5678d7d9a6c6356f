import type { Retry } from "../base/retry.ts";
import type { Duration } from "../base/time.ts";
import type { Overlap, RunResult, RunSummary } from "../define/schedule.ts";
import type { Actor } from "../define/tool.ts";
import type { Priority } from "./quota.ts";

export const SCHEDULE_LIMITS = {
  nameLength: 128,
  messageBytes: 32 * 1024,
  memory: 20,
  summaryBytes: 2048,
  /** Temporal copies a run's result into its schedule and the next run, so a larger answer is left out of it. */
  resultBytes: 32 * 1024,
  /** Of each attempt of `onResult`. */
  deliveryMs: 60_000,
  /** Runs that one backfill may start. */
  backfill: 100,
} as const;

/** A schedule with its defaults filled in. Each of its runs starts with this. */
export interface ScheduleDefinition {
  name: string;
  /** What made it: `sync` or `set`. Neither touches the other's. */
  origin: "config" | "client";
  agent: string;
  cron: string;
  timeZone: string;
  message: string;
  actor: Actor;
  /** Unset for the default, `batch`. */
  priority?: Priority;
  jitter?: Duration;
  overlap: Overlap;
  catchUp: Duration;
  deadline: Duration;
  memory: number;
  resultRetry: Retry;
  /** The config has an `onResult` for it, so a worker with none must leave the result to another. */
  onResult?: true;
}

/** What a run leaves for the next: in its workflow's result, or as the detail of its failure. */
export interface RunRecord {
  version: number;
  /** A hash of the agent and the actor. Once a schedule has another of either, its memory starts afresh. */
  owner: string;
  run: RunSummary;
  earlier: RunSummary[];
  /** The workflow ids of the last runs with no delivered answer, this one included. A retry may yet give them one. */
  unanswered?: string[] | undefined;
}

/** What has become of runs that had no delivered answer. One that Temporal no longer has is in neither list. */
export interface Retried {
  answered: RunSummary[];
  unanswered: string[];
}

export interface ResultTask extends Pick<ScheduleDefinition, "agent" | "actor" | "origin" | "onResult"> {
  result: RunResult;
  idempotencyKey: string;
}

/** Schedule ids are the namespace's, and each task queue has schedules of its own. */
export function schedulePrefixOf(taskQueue: string): string {
  return `outlast/${encodeURIComponent(taskQueue)}/`;
}
