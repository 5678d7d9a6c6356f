import { LRUCache } from "lru-cache";
import { type Calendar, calendarsOf } from "../../core/checks/cron.ts";
import { type ClockChange, DAY, SPAN, YEARS, type Zone, zoneOf } from "./clock-changes.ts";

/** Without `year`, it matches in every year. */
export type DatedCalendar = Calendar & { year?: number[] };

export interface Timetable {
  calendars: DatedCalendar[];
  timeZone: string;
}

/** The UTC days, each as its first minute, that have runs at these hours and minutes. */
type Slot = Pick<Calendar, "hour" | "minute"> & { days: Set<number> };

const timetables = new LRUCache<string, Timetable>({ max: 200 });

/**
 * A cron line as Temporal is to be given it. Temporal drops or doubles times around a change of the clocks, so a line
 * that has such a time is written out in UTC, for every year. Any other line is left to Temporal's own rules for the zone.
 */
export function timetableOf(cron: string, timeZone: string): Timetable {
  const key = `${timeZone} ${cron}`;
  const timetable = timetables.get(key) ?? buildTimetable(calendarsOf(cron), timeZone);
  timetables.set(key, timetable);
  return timetable;
}

function buildTimetable(cronCalendars: Calendar[], timeZone: string): Timetable {
  const zone = zoneOf(timeZone);
  const coming = zone.changes.filter(({ at }) => at > Date.now() / 60_000);
  if (!coming.some((change) => isAffectedBy(change, cronCalendars))) return { calendars: cronCalendars, timeZone };
  const { second } = cronCalendars[0] as Calendar;
  const calendars = slotsOf(cronCalendars, zone).flatMap(({ days, ...times }) =>
    datesOf(days).map((dates) => ({ second, ...times, ...dates })),
  );
  return { calendars, timeZone: "UTC" };
}

/** Temporal also doubles the hour before a repeated one, and takes a day that has no midnight for the weekday before. */
function isAffectedBy({ at, before, after }: ClockChange, cronCalendars: Calendar[]): boolean {
  const [from, to] = [at + Math.min(before, after), at + Math.max(before, after)];
  const skipsMidnight = after > before && startOf(to - 1) >= from;
  if (skipsMidnight && cronCalendars.some(({ dayOfWeek }) => dayOfWeek.length < 7)) return true;
  for (let time = from - (from % 60) - 60; time < to; time += 60) {
    if (runsOn(startOf(time), cronCalendars) && cronCalendars[0]?.hour.includes((time % DAY) / 60)) return true;
  }
  return false;
}

function slotsOf(cronCalendars: Calendar[], { firstOffset, changes }: Zone): Slot[] {
  const slots = new Map<string, Slot>();
  const byKindOfDay = new Map<string, Slot[]>();
  let passed = 0;
  for (let day = SPAN.from; day < SPAN.to; day += DAY) {
    while ((changes[passed]?.at ?? Infinity) < day - DAY) passed++;
    const [next, offset] = [changes[passed], changes[passed - 1]?.after ?? firstOffset];
    const isNear = next && next.at < day + 2 * DAY;
    const change = isNear ? { ...next, at: next.at - day } : { at: 0, before: offset, after: offset };
    const localDays = [-DAY, 0, DAY].filter((shift) => runsOn(day + shift, cronCalendars));
    const kind = `${change.at} ${change.before} ${change.after} ${localDays}`;
    const own =
      byKindOfDay.get(kind) ??
      gridsOf(runsWithinDay(cronCalendars[0] as Calendar, localDays, change)).map((grid) =>
        getOrSet(slots, JSON.stringify(grid), { ...grid, days: new Set<number>() }),
      );
    byKindOfDay.set(kind, own);
    for (const slot of own) slot.days.add(day);
  }
  return [...slots.values()];
}

/**
 * The minutes of a UTC day at which a line runs, with all times counted from that day's start. A skipped time runs as
 * much later as the clocks jumped, or as much earlier if that would be the next day, and a repeated one the first time.
 * A line for every hour just follows the clock.
 */
function runsWithinDay({ hour, minute }: Calendar, localDays: number[], { at, before, after }: ClockChange): number[] {
  const wanted = localDays.flatMap((day) => hour.flatMap((h) => minute.map((m) => day + h * 60 + m)));
  const runs = wanted.flatMap((local) => {
    const real = [local - before < at && local - before, local - after >= at && local - after];
    const times = real.filter((time) => time !== false);
    const wouldLeaveDay = ((local + DAY) % DAY) + after - before >= DAY;
    return hour.length === 24 ? times : (times[0] ?? local - (wouldLeaveDay ? after : before));
  });
  return [...new Set(runs)].filter((time) => time >= 0 && time < DAY).sort((a, b) => a - b);
}

/** A calendar matches each of its minutes in each of its hours, so hours with other minutes need one of their own. */
function gridsOf(times: number[]): Pick<Calendar, "hour" | "minute">[] {
  const grids = new Map<string, Pick<Calendar, "hour" | "minute">>();
  for (const hour of range(0, 23)) {
    const minute = times.filter((time) => Math.floor(time / 60) === hour).map((time) => time % 60);
    if (minute.length > 0) getOrSet(grids, String(minute), { hour: [], minute }).hour.push(hour);
  }
  return [...grids.values()];
}

/** The dates of as few calendars as it takes to match exactly these days. */
function datesOf(days: Set<number>): Omit<DatedCalendar, "second" | "minute" | "hour">[] {
  const dayOfWeek = [...new Set([...days].map(weekdayOf))].sort();
  const dates = new Map<string, { dayOfMonth: number[]; month: number[]; year: number[] }>();
  for (const month of range(1, 12)) {
    const shapes = new Map<string, { dayOfMonth: number[]; year: number[] }>();
    for (const year of range(YEARS.first, YEARS.last)) {
      const [start, end] = [Date.UTC(year, month - 1) / 60_000, Date.UTC(year, month) / 60_000];
      const all = range(0, 30).map((index) => start + index * DAY);
      if (!all.some((day) => day < end && days.has(day))) continue;
      // Naming the days that cannot match anyway makes most months alike.
      const named = all.filter((day) => day >= end || days.has(day) || !dayOfWeek.includes(weekdayOf(day)));
      const dayOfMonth = named.map((day) => (day - start) / DAY + 1);
      getOrSet(shapes, String(dayOfMonth), { dayOfMonth, year: [] }).year.push(year);
    }
    for (const shape of shapes.values())
      getOrSet(dates, JSON.stringify(shape), { ...shape, month: [] }).month.push(month);
  }
  return [...dates.values()].map(({ year, ...rest }) => ({
    ...rest,
    dayOfWeek,
    ...(year.length <= YEARS.last - YEARS.first && { year }),
  }));
}

function runsOn(day: number, cronCalendars: Calendar[]): boolean {
  const date = new Date(day * 60_000);
  return cronCalendars.some(
    ({ month, dayOfMonth, dayOfWeek }) =>
      month.includes(date.getUTCMonth() + 1) &&
      dayOfMonth.includes(date.getUTCDate()) &&
      dayOfWeek.includes(weekdayOf(day)),
  );
}

function startOf(time: number): number {
  return time - (time % DAY);
}

/** 1970 began on a Thursday. */
function weekdayOf(day: number): number {
  return (day / DAY + 4) % 7;
}

function range(first: number, last: number): number[] {
  return Array.from({ length: last - first + 1 }, (_, index) => first + index);
}

function getOrSet<T>(map: Map<string, T>, key: string, fresh: T): T {
  if (!map.has(key)) map.set(key, fresh);
  return map.get(key) as T;
}
