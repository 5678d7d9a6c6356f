import { Cron, CronPattern } from "croner";

/** The values that each field matches. Months count from 1, and days of the week from 0 for Sunday. */
export type Calendar = Record<"second" | "minute" | "hour" | "dayOfMonth" | "month" | "dayOfWeek", number[]>;

const EXAMPLE = 'Write minute, hour, day of month, month and day of week, like "0 7 * * MON-FRI".';
/** In croner's bits, a weekday in whichever week of the month. */
const EVERY_WEEK = 63;

/**
 * A cron line as calendars, any of which may match. Temporal is given these and never the line, since it reads some
 * lines unlike cron: it wants both days to match, and takes a sixth field for the year.
 */
export function calendarsOf(line: string): Calendar[] {
  const pattern = new CronPattern(line);
  const calendar: Calendar = {
    second: matching(pattern.second, 0),
    minute: matching(pattern.minute, 0),
    hour: matching(pattern.hour, 0),
    dayOfMonth: matching(pattern.day, 1),
    month: matching(pattern.month, 1),
    dayOfWeek: matching(pattern.dayOfWeek, 0),
  };
  if (pattern.starDOM || pattern.starDOW || pattern.useAndLogic) return [calendar];
  const always = calendarsOf("* * * * *")[0] as Calendar;
  return [
    { ...calendar, dayOfWeek: always.dayOfWeek },
    { ...calendar, dayOfMonth: always.dayOfMonth },
  ];
}

/** Why a line cannot be a schedule, and what to write instead. */
export function cronProblem(line: string): string | undefined {
  const shown = JSON.stringify(line);
  try {
    const { lastDayOfMonth, lastWeekday, nearestWeekdays, dayOfWeek, starYear } = new CronPattern(line);
    const countsWeeks = dayOfWeek.some((weeks) => weeks !== 0 && weeks !== EVERY_WEEK);
    if (lastDayOfMonth || lastWeekday || nearestWeekdays.some(Boolean) || countsWeeks || !starYear) {
      return `${shown} has L, W, # or a year, which a schedule does not take. The first Monday is "0 7 1-7 * +MON".`;
    }
    return new Cron(line).nextRun() ? undefined : `${shown} never comes round. Check its day and its month.`;
  } catch (error) {
    const cause = (error as Error).message.replace(/^CronPattern: |\.$/g, "");
    return `${shown} is not a cron line: ${cause}. ${EXAMPLE}`;
  }
}

function matching(flags: readonly number[], first: number): number[] {
  return flags.flatMap((flag, index) => (flag ? [first + index] : []));
}
