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
