import { LRUCache } from "lru-cache";

/** Times are in minutes since 1970, and offsets in minutes ahead of UTC. */
export const DAY = 24 * 60;
/** The years that Temporal's calendars know. */
export const YEARS = { first: 2000, last: 2100 };
export const SPAN = { from: Date.UTC(YEARS.first, 0) / 60_000, to: Date.UTC(YEARS.last + 1, 0) / 60_000 };
/** No zone changes its clocks twice within this. */
const STRIDE = 6 * DAY;

export interface ClockChange {
  at: number;
  before: number;
  after: number;
}

export interface Zone {
  firstOffset: number;
  changes: ClockChange[];
}

const zones = new LRUCache<string, Zone>({ max: 100, memoMethod: scan });

/** Every change of a zone's clocks, by the rules that this Node.js has. */
export function zoneOf(timeZone: string): Zone {
  return zones.memo(timeZone);
}

function scan(timeZone: string): Zone {
  const format = new Intl.DateTimeFormat("en", { timeZone, timeZoneName: "longOffset" });
  const offsetAt = (time: number): number => {
    const [, sign = "", hours = 0, minutes = 0] = /GMT([+-])(\d+):(\d+)/.exec(format.format(time * 60_000)) ?? [];
    return (sign === "-" ? -1 : 1) * (Number(hours) * 60 + Number(minutes));
  };
  const firstOffset = offsetAt(SPAN.from);
  const changes: ClockChange[] = [];
  for (let time = SPAN.from; time < SPAN.to; time += STRIDE) {
    const [before, after] = [changes.at(-1)?.after ?? firstOffset, offsetAt(time + STRIDE)];
    if (before === after) continue;
    let [early, late] = [time, time + STRIDE];
    while (late - early > 1) {
      const middle = Math.floor((early + late) / 2);
      if (offsetAt(middle) === before) early = middle;
      else late = middle;
    }
    changes.push({ at: late, before, after });
  }
  return { firstOffset, changes };
}
