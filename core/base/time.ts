import { ConfigError } from "./errors.ts";

const UNITS = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 } as const;
const PATTERN = /^(\d+(?:\.\d+)?)(ms|s|m|h|d)$/;

/** A number with its unit: `"200ms"`, `"30s"`, `"5m"`, `"12h"` or `"30d"`. */
export type Duration = `${number}${keyof typeof UNITS}`;

export function isDuration(value: unknown): value is Duration {
  return typeof value === "string" && PATTERN.test(value);
}

export function toMs(duration: Duration): number {
  const [, amount, unit] = PATTERN.exec(duration) ?? [];
  if (!unit) throw new ConfigError(`${JSON.stringify(duration)} is not a duration. Write it with a unit, like "30s".`);
  return Math.ceil(Number(amount) * UNITS[unit as keyof typeof UNITS]);
}

/** The largest unit that shows `ms` exactly. */
export function formatMs(ms: number): Duration {
  const unit = (["d", "h", "m", "s"] as const).find((name) => ms > 0 && ms % UNITS[name] === 0) ?? "ms";
  return `${ms / UNITS[unit]}${unit}`;
}

// biome-ignore lint/plugin: It is a cache, and a zone has the same format in every run.
const formats = new Map<string, Intl.DateTimeFormat>();

/** For example `2026-03-08T07:00:00+09:00 Asia/Tokyo, Sunday`. */
export function formatTime(epochMs: number, timeZone: string): string {
  const parts = Object.fromEntries(
    formatOf(timeZone)
      .formatToParts(epochMs)
      .map(({ type, value }) => [type, value]),
  );
  const offset = parts.timeZoneName?.slice("GMT".length) || "+00:00";
  const time = `${parts.year}-${parts.month}-${parts.day}T${parts.hour}:${parts.minute}:${parts.second}${offset}`;
  return `${time} ${timeZone}, ${parts.weekday}`;
}

export function isTimeZone(timeZone: string): boolean {
  try {
    return Boolean(new Intl.DateTimeFormat("en", { timeZone }));
  } catch {
    return false;
  }
}

function formatOf(timeZone: string): Intl.DateTimeFormat {
  const format =
    formats.get(timeZone) ??
    new Intl.DateTimeFormat("en-US", {
      timeZone,
      timeZoneName: "longOffset",
      hourCycle: "h23",
      weekday: "long",
      year: "numeric",
      month: "2-digit",
      day: "2-digit",
      hour: "2-digit",
      minute: "2-digit",
      second: "2-digit",
    });
  formats.set(timeZone, format);
  return format;
}
