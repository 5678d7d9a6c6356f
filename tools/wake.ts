import { clip } from "../core/base/text.ts";
import { formatTime, isDuration, toMs } from "../core/base/time.ts";
import type { WakeOptions } from "../core/define/tool.ts";
import { MOST_WAKEUPS, WAKE_MESSAGE_LENGTH, type WakeWish } from "../core/wire/wakeup.ts";

const ISO = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d)(:\d\d(?:\.\d+)?)?(Z|[+-]\d\d:\d\d)?)?$/;
const DAY_MS = 86_400_000;

export interface Wishing {
  /** The wake-ups that this attempt has asked for. */
  wishes: readonly WakeWish[];
  addWish(wish: WakeWish): void;
  /** The agent's, in which their times are read. */
  timeZone: string;
}

/** A tool's `context.wake`. It throws on a mistake in the options. The conversation applies its limits later. */
export function wake({ wishes, addWish, timeZone }: Wishing, options: WakeOptions): void {
  if (wishes.length >= MOST_WAKEUPS) throw new Error(`A call sets at most ${MOST_WAKEUPS} wake-ups.`);
  addWish(wishOf(options, timeZone));
}

function wishOf({ after, at, message }: WakeOptions, timeZone: string): WakeWish {
  if (typeof message !== "string" || !message.trim() || message.length > WAKE_MESSAGE_LENGTH)
    throw new Error(`A wake-up needs a message of 1 to ${WAKE_MESSAGE_LENGTH} characters.`);
  if ((after === undefined) === (at === undefined)) throw new Error("A wake-up takes either `after` or `at`.");
  const wish = { message: message.toWellFormed() };
  if (at === undefined) {
    if (isDuration(after)) return { ...wish, afterMs: Math.min(toMs(after), Number.MAX_SAFE_INTEGER) };
    throw new Error(`"${clip(String(after), 40)}" is not a duration. Write a number and s, m, h or d, like "3d".`);
  }
  const atMs = at instanceof Date ? at.getTime() : epochOf(at, timeZone);
  if (!Number.isNaN(atMs)) return { ...wish, atMs };
  throw new Error(`"${clip(String(at), 40)}" is not a time. Write it like "2031-05-04T09:00".`);
}

/** Of a local time that comes twice it gives the first, and for one that the clocks skip, that much after the change. */
function epochOf(text: string, timeZone: string): number {
  const [, date, time = "00:00", seconds = "", offset] = ISO.exec(text) ?? [];
  const local = `${date}T${time}${seconds}`;
  const asUtc = Date.parse(`${local}Z`);
  // `Date.parse` takes 30 February for a day in March.
  if (Number.isNaN(asUtc) || !new Date(asUtc).toISOString().startsWith(`${date}T`)) return Number.NaN;
  if (offset) return Date.parse(local + offset);
  const withOffsetAt = (ms: number): number => Date.parse(local + formatTime(ms, timeZone).slice(19, 25));
  const [before, after] = [withOffsetAt(asUtc - DAY_MS), withOffsetAt(asUtc + DAY_MS)];
  return [before, after].find((ms) => withOffsetAt(ms) === ms) ?? before;
}
