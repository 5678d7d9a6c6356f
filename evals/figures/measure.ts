import type { Difference } from "./differences.ts";
import type { Estimate, Kind, Tally } from "./intervals.ts";

/** One row of a report: what it counts of a run or a turn, and how it is shown. */
export interface Measure<Subject> {
  label: string;
  kind: Kind;
  better: "higher" | "lower";
  tally(subject: Subject): Tally;
  /** Default: a percentage for a rate, and three significant digits for a mean. */
  show?(value: number): string;
}

type Shown = Pick<Measure<never>, "kind" | "better" | "show">;

/** For example `75% (41% to 93%)`. */
export function showEstimate(measure: Shown, estimate: Estimate | undefined): string {
  return withInterval(estimate, (value) => showValue(measure, value));
}

/** A rate's difference is in percentage points. */
export function showDifference(measure: Shown, difference: Difference | undefined): string {
  return withInterval(difference, (value) => {
    const size = showValue(measure, Math.abs(value)).replace("%", "");
    return `${/[1-9]/.test(size) ? (value < 0 ? "-" : "+") : ""}${size}`;
  });
}

/** Undefined unless the difference is clear. */
export function directionOf({ better }: Shown, difference: Difference | undefined): "better" | "worse" | undefined {
  if (!difference?.clear) return undefined;
  return difference.value > 0 === (better === "higher") ? "better" : "worse";
}

export function showSeconds(ms: number): string {
  return `${(ms / 1000).toFixed(ms < 10_000 ? 2 : 1)}s`;
}

/** A whole percentage, with a decimal where rounding would pass for all or none. */
export function showRate(rate: number): string {
  const isNearEnd = (rate > 0 && rate < 0.095) || (rate >= 0.995 && rate < 1);
  return `${Number((rate * 100).toFixed(isNearEnd ? 1 : 0))}%`;
}

export function mapValues<Key extends string, From, To>(
  record: Record<Key, From>,
  map: (value: From) => To,
): Record<Key, To> {
  return Object.fromEntries(Object.entries<From>(record).map(([key, value]) => [key, map(value)])) as Record<Key, To>;
}

/** A mean for which lower is better. A subject with no amount, such as a cost with no price, is not counted. */
export function meanOf<Subject>(label: string, amountOf: (subject: Subject) => number | undefined): Measure<Subject> {
  const tally = (subject: Subject): Tally => [amountOf(subject) ?? 0, amountOf(subject) === undefined ? 0 : 1];
  return { label, kind: "mean", better: "lower", tally };
}

function showValue({ kind, show }: Shown, value: number): string {
  if (show) return show(value);
  if (kind === "rate") return showRate(value);
  return value.toLocaleString("en", value >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 });
}

function withInterval(estimate: Estimate | undefined, show: (value: number) => string): string {
  if (!estimate) return "n/a";
  const interval = estimate.interval?.map((end) => show(Math.abs(end) < 1e-12 ? 0 : end)).join(" to ");
  const value = show(Math.abs(estimate.value) < 1e-12 ? 0 : estimate.value);
  return interval ? `${value} (${interval})` : value;
}
