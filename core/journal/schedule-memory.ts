import { clip, headWithin } from "../base/text.ts";
import { formatTime } from "../base/time.ts";
import type { RunResult, RunSummary, ScheduledRun } from "../define/schedule.ts";
import { SCHEDULE_LIMITS } from "../wire/schedule.ts";

/** The newest `size` answers, and a failure that came after them. No number of failures pushes an answer out. */
export function remember(all: readonly RunSummary[], size: number): RunSummary[] {
  if (size === 0) return [];
  const runs = [...all].sort((a, b) => Date.parse(a.scheduledAt) - Date.parse(b.scheduledAt));
  const answered = runs.filter(({ summary }) => summary !== undefined).slice(-size);
  return runs.filter((each) => answered.includes(each) || each === runs.at(-1));
}

export function runSummaryOf({ scheduledAt, answer, error }: RunResult, undelivered: string | undefined): RunSummary {
  const failure =
    error ?? (undelivered === undefined ? undefined : { reason: "undelivered" as const, message: undelivered });
  const whole = answer && (answer.output === undefined ? answer.text : JSON.stringify(answer.output));
  const start = whole && headWithin(whole, SCHEDULE_LIMITS.summaryBytes);
  return {
    scheduledAt,
    summary: start === whole ? whole : `${start}…`,
    error: failure && { reason: failure.reason, message: clip(failure.message, 500) },
  };
}

/** What the model is told ahead of a scheduled message. The memory stands apart, since a guardrail may take it out. */
export function briefingOf({ name, scheduledAt, timeZone, earlier }: ScheduledRun): string[] {
  const time = (iso: string): string => formatTime(Date.parse(iso), timeZone);
  const own = `The schedule ${JSON.stringify(name)} sent this message, for ${time(scheduledAt)}. Nobody is there to reply.`;
  const runs = earlier.map((run) => ({ for: time(run.scheduledAt), answer: run.summary, failed: run.error?.reason }));
  return runs.length > 0 ? [own, `Its earlier runs, as JSON: ${JSON.stringify(runs)}`] : [own];
}
