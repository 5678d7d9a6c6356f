import type { CalendarSpec, ScheduleDescription, ScheduleOptions as TemporalOptions } from "@temporalio/client";
import { DAYS_OF_WEEK, MONTHS } from "@temporalio/client";
import { DEFAULTS } from "../../core/base/defaults.ts";
import { hashText } from "../../core/base/hash.ts";
import { canonicalJson } from "../../core/base/json.ts";
import { workflowIdOf } from "../../core/base/names.ts";
import { resolveRetry } from "../../core/base/retry.ts";
import { clip } from "../../core/base/text.ts";
import { toMs } from "../../core/base/time.ts";
import type { ScheduleOptions } from "../../core/define/schedule.ts";
import { FORMAT_VERSION, type Start, WORKFLOW_TYPE } from "../../core/wire/conversation.ts";
import { PRIORITY_KEYS } from "../../core/wire/quota.ts";
import type { ScheduleDefinition } from "../../core/wire/schedule.ts";
import { ANONYMOUS } from "../connection/actor.ts";
import { type DatedCalendar, timetableOf } from "./daylight-saving.ts";

type Wanted = Required<Pick<TemporalOptions, "spec" | "policies" | "action">>;

const OVERLAP = { skip: "SKIP", queue: "BUFFER_ONE", replace: "CANCEL_OTHER" } as const;

export function definitionOf(
  own: Pick<ScheduleDefinition, "name" | "origin" | "onResult">,
  options: ScheduleOptions,
): ScheduleDefinition {
  const defaults = DEFAULTS.schedule;
  return {
    ...own,
    agent: options.agent,
    cron: options.cron,
    timeZone: options.timeZone ?? DEFAULTS.timeZone,
    message: options.message.toWellFormed(),
    actor: options.actor ?? ANONYMOUS,
    priority: options.priority,
    jitter: options.jitter,
    overlap: options.overlap ?? defaults.overlap,
    catchUp: options.catchUp ?? defaults.catchUp,
    deadline: options.deadline ?? defaults.deadline,
    memory: options.memory ?? defaults.memory,
    resultRetry: resolveRetry(options.resultRetry, defaults.resultRetry),
  };
}

/** A definition as Temporal takes it. */
export function temporalScheduleOf(schedule: ScheduleDefinition, taskQueue: string): Wanted {
  const { name, agent, cron, timeZone, jitter, overlap, catchUp } = schedule;
  const timetable = timetableOf(cron, timeZone);
  const calendars = timetable.calendars.map(calendarSpecOf);
  // An operator could not tell the cron line from its times in UTC, so a comment shows it. That holds 200 characters.
  if (timetable.timeZone !== timeZone) calendars[0] = { ...calendars[0], comment: clip(`${timeZone}: ${cron}`, 190) };
  return {
    spec: { calendars, timezone: timetable.timeZone, jitter: jitter && toMs(jitter) },
    policies: { overlap: OVERLAP[overlap], catchupWindow: toMs(catchUp), pauseOnFailure: false },
    action: {
      type: "startWorkflow",
      workflowType: WORKFLOW_TYPE,
      taskQueue,
      // The SDK sends an action's priority, though its type lacks it.
      ...{ priority: { priorityKey: PRIORITY_KEYS[schedule.priority ?? "batch"] } },
      // Temporal appends the time. Without the hash, two task queues with one config would compete for each id.
      workflowId: workflowIdOf(agent, `${name}.${hashText(taskQueue).slice(0, 6)}`),
      args: [{ version: FORMAT_VERSION, agent, single: true, schedule } satisfies Start],
    },
  };
}

/** The options that differ between Temporal's schedule and the wanted one, whoever changed which. */
export function differences(
  wanted: ScheduleDefinition,
  found: ScheduleDefinition,
  description: ScheduleDescription,
): string[] {
  const { spec, policies } = temporalScheduleOf(wanted, "");
  const { calendars, intervals = [], skip = [], startAt, endAt } = description.spec;
  const timesOf = (all: CalendarSpec[] = []): CalendarSpec[] => all.map(({ comment: _, ...fields }) => fields);
  const others = intervals.length + skip.length + (startAt || endAt ? 1 : 0);
  const edited: Record<string, boolean> = {
    cron: differ([timesOf(spec.calendars), 0], [timesOf(calendars), others]),
    timeZone: differ(spec.timezone, description.spec.timezone),
    jitter: differ(spec.jitter ?? 0, description.spec.jitter ?? 0),
    overlap: differ(policies.overlap, description.policies.overlap),
    catchUp: differ(policies.catchupWindow, description.policies.catchupWindow),
  };
  const options = Object.keys({ ...wanted, ...found }) as (keyof ScheduleDefinition)[];
  return options.filter((option) => edited[option] || differ(wanted[option], found[option]));
}

function differ(one: unknown, other: unknown): boolean {
  return canonicalJson([one]) !== canonicalJson([other]);
}

function calendarSpecOf(calendar: DatedCalendar): CalendarSpec {
  return {
    second: rangesOf(calendar.second, Number),
    minute: rangesOf(calendar.minute, Number),
    hour: rangesOf(calendar.hour, Number),
    dayOfMonth: rangesOf(calendar.dayOfMonth, Number),
    month: rangesOf(calendar.month, (month) => MONTHS[month - 1] as (typeof MONTHS)[number]),
    year: rangesOf(calendar.year ?? [], Number),
    dayOfWeek: rangesOf(calendar.dayOfWeek, (day) => DAYS_OF_WEEK[day] as (typeof DAYS_OF_WEEK)[number]),
  };
}

/** In the form in which Temporal gives them back, so that the two compare. */
function rangesOf<Unit>(values: number[], unit: (value: number) => Unit): { start: Unit; end: Unit; step: number }[] {
  const starts = values.filter((value) => !values.includes(value - 1));
  const ends = values.filter((value) => !values.includes(value + 1));
  return starts.map((start, index) => ({ start: unit(start), end: unit(ends[index] as number), step: 1 }));
}
