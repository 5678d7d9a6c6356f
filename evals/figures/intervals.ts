/**
 * What one independent unit adds to a figure: `amount` out of `of`. The unit is a case or a conversation. Its repeats,
 * turns and calls are summed into one tally, because they succeed and fail together.
 */
export type Tally = readonly [amount: number, of: number];

/** A rate lies between 0 and 1. A mean is any amount that is not negative. */
export type Kind = "rate" | "mean";

export type Level = 0.95 | 0.99;

export interface Estimate {
  value: number;
  /** Unset where one unit cannot show how much a mean varies. */
  interval?: [low: number, high: number];
  /** The cases or conversations that it rests on. */
  units: number;
}

/** Below this, a difference comes from rounding. */
export const EPSILON = 1e-9;

const Z = { 0.95: 1.959964, 0.99: 2.575829 } as const;
/** Student's t for 1 to 4 degrees of freedom, where the series in `tQuantile` is too low. */
const T = { 0.95: [12.706, 4.303, 3.182, 2.776], 0.99: [63.657, 9.925, 5.841, 4.604] } as const;

/** A Wilson interval for a rate, and Student's for a mean. Undefined if nothing was counted. */
export function estimate(kind: Kind, tallies: readonly Tally[], level: Level = 0.95): Estimate | undefined {
  const counted = tallies.filter(([, of]) => of > 0);
  const units = counted.length;
  if (units === 0) return undefined;
  const value = ratioOf(counted);
  if (kind === "rate") return { value, units, interval: wilson(value, effectiveUnits(counted), Z[level]) };
  if (units === 1) return { value, units };
  const margin = tQuantile(units - 1, level) * standardError(residualsOf(counted));
  return { value, units, interval: [Math.max(0, value - margin), value + margin] };
}

export function ratioOf(tallies: readonly Tally[]): number {
  return sum(tallies.map(([amount]) => amount)) / sum(tallies.map(([, of]) => of));
}

/** Each unit's residual from the overall ratio. With equal `of`, that is its own ratio minus the overall one. */
export function residualsOf(tallies: readonly Tally[]): number[] {
  const [ratio, size] = [ratioOf(tallies), mean(tallies.map(([, of]) => of))];
  return tallies.map(([amount, of]) => (amount - ratio * of) / size);
}

export function standardError(values: readonly number[]): number {
  const centre = mean(values);
  return Math.sqrt(sum(values.map((value) => (value - centre) ** 2)) / (values.length - 1) / values.length);
}

/** Two-sided, by the Cornish-Fisher series. */
export function tQuantile(freedom: number, level: Level): number {
  const z = Z[level];
  const terms = [
    (z ** 3 + z) / 4,
    (5 * z ** 5 + 16 * z ** 3 + 3 * z) / 96,
    (3 * z ** 7 + 19 * z ** 5 + 17 * z ** 3 - 15 * z) / 384,
    (79 * z ** 9 + 776 * z ** 7 + 1482 * z ** 5 - 1920 * z ** 3 - 945 * z) / 92_160,
  ];
  return T[level][Math.floor(freedom) - 1] ?? z + sum(terms.map((term, index) => term / freedom ** (index + 1)));
}

export function sum(values: readonly number[]): number {
  return values.reduce((total, value) => total + value, 0);
}

export function mean(values: readonly number[]): number {
  return sum(values) / values.length;
}

export function sumTallies(tallies: readonly Tally[]): Tally {
  return [sum(tallies.map(([amount]) => amount)), sum(tallies.map(([, of]) => of))];
}

/** Kish's count, which assumes the worst: that all the trials of a unit come out alike. */
export function effectiveUnits(tallies: readonly Tally[]): number {
  return sum(tallies.map(([, of]) => of)) ** 2 / sum(tallies.map(([, of]) => of ** 2));
}

function wilson(rate: number, n: number, z: number): [number, number] {
  const centre = rate + z ** 2 / (2 * n);
  const margin = z * Math.sqrt((rate * (1 - rate)) / n + z ** 2 / (4 * n ** 2));
  const scale = 1 + z ** 2 / n;
  return [rate === 0 ? 0 : (centre - margin) / scale, rate === 1 ? 1 : (centre + margin) / scale];
}
