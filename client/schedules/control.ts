import { randomUUID } from "node:crypto";
import { msToTs, tsToDate } from "@temporalio/common";
import proto, { type temporal } from "@temporalio/proto";
import { z } from "zod";
import { ConfigError } from "../../core/base/errors.ts";
import { checkOptions, optionsObject } from "../../core/checks/options.ts";
import { ScheduleError } from "../../core/define/schedule.ts";
import type { Answer } from "../../core/views/answer.ts";
import { RUN_MESSAGE_ID } from "../../core/wire/conversation.ts";
import { SCHEDULE_LIMITS } from "../../core/wire/schedule.ts";
import { sleep } from "../connection/rpc.ts";
import type { Session } from "../connection/session.ts";
import { type Turn, turnOf } from "../turn.ts";
import { startedRunOf } from "./info.ts";
import { getSchedule, type StoredSchedule, serverRequest, withServerTimeout } from "./stored.ts";

/** A run's one turn. Its answer comes before `onResult` has run. */
export interface TriggeredRun<A = Answer> extends Turn<A> {
  workflowId: string;
  scheduledAt: string;
}

export interface PauseOptions {
  /** Why, for whoever lists the schedules. */
  note?: string | undefined;
}

export interface BackfillOptions {
  /** A Date, or ISO 8601 with an offset. Both ends count. */
  from: Date | string;
  to: Date | string;
  /** Returns the times, and starts nothing. */
  dryRun?: boolean | undefined;
}

const { SCHEDULE_OVERLAP_POLICY_SKIP, SCHEDULE_OVERLAP_POLICY_BUFFER_ALL } =
  proto.temporal.api.enums.v1.ScheduleOverlapPolicy;
const POLL_MS = 50;
/** `serverNow` lags a little, and a backfill up to `new Date()` must pass. */
const CLOCK_LAG_MS = 1000;

const pauseInput = optionsObject({ note: z.string().min(1).max(1000).optional() });
const timeInput = z
  .union([z.date(), z.iso.datetime({ offset: true }), z.iso.datetime({ offset: true, precision: -1 })], {
    error: 'expected a time with its offset, like "2026-03-08T07:00Z" or "2026-03-08T07:00+09:00"',
  })
  .transform((time) => new Date(time));
const backfillInput = optionsObject({ from: timeInput, to: timeInput, dryRun: z.boolean().optional() });

/** Temporal silently drops a trigger that overlaps a run, and never names the run it starts. This reports both. */
export async function triggerSchedule(session: Session, name: string): Promise<TriggeredRun> {
  const before = await getSchedule(session, name);
  if (before.description.info.runningActions.length > 0) throw alreadyRunning(before);
  // A run's id has its second in it, and a run with the same id would hide the one before.
  const lastAt = before.description.info.recentActions.at(-1)?.takenAt.getTime() ?? 0;
  await sleep(Math.max(0, Math.min(1000, lastAt + 1000 - (await session.serverNow()))), session.closing);
  await patch(session, before, { triggerImmediately: { overlapPolicy: SCHEDULE_OVERLAP_POLICY_SKIP } });
  return withServerTimeout(session, async (signal) => {
    for (; ; await sleep(POLL_MS, signal)) {
      const now = await getSchedule(session, name);
      const { recentActions, numActionsTaken, numActionsSkippedOverlap } = now.description.info;
      const started = numActionsTaken > before.description.info.numActionsTaken && recentActions.at(-1);
      const run = started && startedRunOf(started);
      if (run) return { ...run, ...turnOf({ session, workflowId: run.workflowId }, RUN_MESSAGE_ID) };
      if (numActionsSkippedOverlap > before.description.info.numActionsSkippedOverlap) throw alreadyRunning(now);
    }
  });
}

export async function pauseSchedule(session: Session, name: string, options: PauseOptions): Promise<void> {
  const { note = "Paused." } = checkOptions(pauseInput, options, "pause");
  await patch(session, await getSchedule(session, name), { pause: note });
}

export async function resumeSchedule(session: Session, name: string): Promise<void> {
  await patch(session, await getSchedule(session, name), { unpause: "Resumed." });
}

export async function backfillSchedule(session: Session, name: string, options: BackfillOptions): Promise<string[]> {
  const { from, to, dryRun } = checkOptions(backfillInput, options, "backfill");
  if (from > to) throw new ConfigError("backfill.from: it is later than `to`. Swap them.");
  // A run for a time to come would take the workflow id that the real one needs.
  if (to.getTime() > (await session.serverNow()) + CLOCK_LAG_MS)
    throw new ConfigError("backfill.to: it is in the future. Only past times can be run.");
  const stored = await getSchedule(session, name);
  const times = await timesBetween(session, stored, { from, to });
  const { backfill: limit } = SCHEDULE_LIMITS;
  if (times.length > limit)
    throw new ConfigError(`That period has over ${limit} runs, which is the limit. Backfill it in parts.`);
  const period = { startTime: msToTs(from.getTime()), endTime: msToTs(to.getTime()) };
  const backfillRequest = [{ ...period, overlapPolicy: SCHEDULE_OVERLAP_POLICY_BUFFER_ALL }];
  if (!dryRun && times.length > 0) await patch(session, stored, { backfillRequest });
  return times;
}

async function timesBetween(
  session: Session,
  { description }: StoredSchedule,
  { from, to }: Record<"from" | "to", Date>,
): Promise<string[]> {
  // This request leaves its start out, and a backfill does not.
  const period = { startTime: msToTs(from.getTime() - 1), endTime: msToTs(to.getTime()) };
  const request = { namespace: session.settings.namespace, scheduleId: description.scheduleId, ...period };
  const { startTime } = await serverRequest(session, () =>
    session.temporal.workflowService.listScheduleMatchingTimes(request),
  );
  return startTime.map((time) => tsToDate(time).toISOString());
}

/** Every attempt has the same request id, so that sending it again cannot start a second run. */
async function patch(
  session: Session,
  { description }: StoredSchedule,
  patch: temporal.api.schedule.v1.ISchedulePatch,
): Promise<void> {
  const { temporal: client, settings } = session;
  const { identity } = client.options;
  const request = {
    namespace: settings.namespace,
    scheduleId: description.scheduleId,
    requestId: randomUUID(),
    identity,
    patch,
  };
  await serverRequest(session, () => client.workflowService.patchSchedule(request));
}

function alreadyRunning({ definition, description }: StoredSchedule): ScheduleError {
  const run = description.info.runningActions[0]?.workflow.workflowId ?? "A run";
  return new ScheduleError(
    "running",
    `${run} is under way. Trigger "${definition.name}" once it has ended, or cancel it.`,
  );
}
