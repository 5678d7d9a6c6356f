import type { RunInfo, ScheduleChange, ScheduleInfo } from "../../client/index.ts";
import { actorLabel } from "../../core/base/actor.ts";
import { clip } from "../../core/base/text.ts";
import { formatTime } from "../../core/base/time.ts";

const SHOWN_TIMES = 3;

export function describeChange({ name, action, changed, paused }: ScheduleChange): string {
  const details = [changed.join(", "), paused && action !== "remove" ? "stays paused" : ""].filter(Boolean);
  return `${action.padEnd(6)}  ${name}${details.length > 0 ? ` (${details.join("; ")})` : ""}`;
}

export function describeSchedule(schedule: ScheduleInfo): string {
  const { agent, actor, cron, timeZone, jitter, paused, note, next, runs, skipped, running, last } = schedule;
  const time = (iso: string): string => formatTime(Date.parse(iso), timeZone).replace(` ${timeZone},`, "");
  const rows: [label: string, text: string | false | undefined][] = [
    ["Agent", `${agent}, for ${actorLabel(actor)}`],
    ["When", `${cron} in ${timeZone}${jitter ? `, up to ${jitter} later` : ""}`],
    ["Paused", paused && (note ?? "Paused.")],
    ...next.slice(0, SHOWN_TIMES).map((iso, index): [string, string] => [index === 0 ? "Next" : "", time(iso)]),
    ["Running", running?.workflowId],
    ["Last", last && `${last.status}: ${last.workflowId}`],
    ["", last && outcomeOf(last)],
    ["Runs", `${runs} started, ${skipped.overlap} skipped for overlap, ${skipped.missed} missed in an outage`],
  ];
  return rows.flatMap(([label, text]) => (text ? `  ${label.padEnd(8)} ${text.replace(/\s+/g, " ")}` : [])).join("\n");
}

function outcomeOf({ error, summary }: RunInfo): string | undefined {
  return error ? `${error.reason}: ${error.message}` : summary && clip(summary, 100);
}
