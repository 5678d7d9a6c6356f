import type { ScheduleExecutionResult } from "@temporalio/client";
import pMap from "p-map";
import { z } from "zod";
import { checkOptions, countOption, optionsObject } from "../../core/checks/options.ts";
import type { RunSummary } from "../../core/define/schedule.ts";
import type { WorkflowResult } from "../../core/wire/conversation.ts";
import type { RunRecord, ScheduleDefinition } from "../../core/wire/schedule.ts";
import { detailOfFailedRun } from "../../temporal/failed-run.ts";
import { unlessNotFound } from "../connection/runs.ts";
import type { Session } from "../connection/session.ts";
import { CONCURRENCY, findSchedule, type StoredSchedule, scheduleNames, serverRequest } from "./stored.ts";

export interface ScheduleInfo extends Omit<ScheduleDefinition, "resultRetry" | "onResult"> {
  paused: boolean;
  /** What was said with the last pause or resume. */
  note?: string;
  /** The next times, jitter included, in ISO 8601. None while it is paused. */
  next: string[];
  /** How many runs it has started. */
  runs: number;
  /** Times that started no run: because one was under way, and because Temporal was down for longer than `catchUp`. */
  skipped: { overlap: number; missed: number };
  /** The run that is under way. */
  running?: RunInfo;
  /** The newest run that has ended. */
  last?: RunInfo;
}

export interface RunInfo extends RunSummary {
  workflowId: string;
  /** `forgotten`: Temporal's retention has passed. */
  status: "running" | "completed" | "failed" | "cancelled" | "terminated" | "forgotten";
}

export interface ScheduleListOptions {
  /** Only names that start with this. */
  prefix?: string | undefined;
  /** Default 100. */
  limit?: number | undefined;
}

const NEXT_TIMES = 5;
const STATUS: Record<string, RunInfo["status"]> = {
  RUNNING: "running",
  CONTINUED_AS_NEW: "running",
  COMPLETED: "completed",
  FAILED: "failed",
  CANCELLED: "cancelled",
};
const listInput = optionsObject({ prefix: z.string().optional(), limit: countOption.optional() });

export async function listSchedules(session: Session, options: ScheduleListOptions): Promise<ScheduleInfo[]> {
  const { prefix = "", limit = 100 } = checkOptions(listInput, options, "list");
  const names = (await scheduleNames(session)).filter((name) => name.startsWith(prefix)).slice(0, limit);
  const found = await pMap(names, (name) => scheduleInfo(session, name), CONCURRENCY);
  return found.filter((info) => info !== undefined);
}

/** It reads only what Temporal's server has, so it works with no worker. */
export async function scheduleInfo(session: Session, name: string): Promise<ScheduleInfo | undefined> {
  const stored = await findSchedule(session, name);
  if (!stored) return undefined;
  const { resultRetry: _, onResult: __, ...definition } = stored.definition;
  const { state, info } = stored.description;
  return {
    ...definition,
    paused: state.paused,
    note: state.note || undefined,
    next: state.paused ? [] : info.nextActionTimes.slice(0, NEXT_TIMES).map((time) => time.toISOString()),
    runs: info.numActionsTaken,
    skipped: { overlap: info.numActionsSkippedOverlap, missed: info.numActionsMissedCatchupWindow },
    ...(await newestRuns(session, stored)),
  };
}

/** An action's own time has the jitter in it. The time that the run is for ends its workflow id. */
export function startedRunOf({
  action,
  scheduledAt,
}: ScheduleExecutionResult): Pick<RunInfo, "workflowId" | "scheduledAt"> {
  const { workflowId } = action.workflow;
  const time = /\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ$/.exec(workflowId)?.[0] ?? scheduledAt;
  return { workflowId, scheduledAt: new Date(time).toISOString() };
}

async function newestRuns(
  session: Session,
  { description }: StoredSchedule,
): Promise<Pick<ScheduleInfo, "running" | "last">> {
  let running: RunInfo | undefined;
  for (const action of description.info.recentActions.toReversed()) {
    const run = await runInfo(session, startedRunOf(action));
    if (run.status !== "running") return { running, last: run };
    running ??= run;
  }
  return { running };
}

async function runInfo(session: Session, run: Pick<RunInfo, "workflowId" | "scheduledAt">): Promise<RunInfo> {
  const handle = session.temporal.workflow.getHandle(run.workflowId);
  const found = await unlessNotFound(serverRequest(session, () => handle.describe()));
  const status = found ? (STATUS[found.status.name] ?? "terminated") : "forgotten";
  if (status !== "completed" && status !== "failed") return { ...run, status };
  const closed = session.temporal.workflow.getHandle(run.workflowId, found?.runId);
  const record = await serverRequest(session, () =>
    closed.result().then((result: WorkflowResult) => result.schedule, detailOfFailedRun<RunRecord>),
  );
  return { ...record?.run, ...run, status };
}
