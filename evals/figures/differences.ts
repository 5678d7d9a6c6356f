import {
  EPSILON,
  type Estimate,
  effectiveUnits,
  estimate,
  type Kind,
  type Level,
  mean,
  ratioOf,
  residualsOf,
  standardError,
  sum,
  type Tally,
  tQuantile,
} from "./intervals.ts";

/** The second side's figure minus the first's. */
export interface Difference extends Estimate {
  /** The difference is statistically significant. */
  clear: boolean;
}

/** For two sides that ran the same cases, at 95%. Pairing takes out how much the cases differ from each other. */
export function pairedDifference(kind: Kind, all: readonly (readonly [Tally, Tally])[]): Difference | undefined {
  const pairs = all.filter(([first, second]) => first[1] + second[1] > 0);
  const [first, second] = [pairs.map((pair) => pair[0]), pairs.map((pair) => pair[1])];
  const [value, units] = [ratioOf(second) - ratioOf(first), pairs.length];
  if (Number.isNaN(value)) return undefined;
  if (kind === "mean" && units === 1) return { value, units, clear: false };

  const residuals = residualsOf(first);
  const changes = residualsOf(second).map((residual, index) => value + residual - (residuals[index] as number));
  // As Bonett and Price do, add one loss and one gain, or sides that happen to agree would get no width at all.
  const sample = kind === "rate" ? [...changes, -1, 1] : changes;
  const margin = tQuantile(sample.length - 1, 0.95) * standardError(sample);
  const bound = kind === "rate" ? 1 : Infinity;
  const interval: Estimate["interval"] = [
    Math.max(-bound, Math.min(value, mean(sample) - margin)),
    Math.min(bound, Math.max(value, mean(sample) + margin)),
  ];
  return { value, units, interval, clear: excludesZero(interval) && signTest(pairs) < 0.05 };
}

/** For two sides with units of their own: Newcombe's interval for rates, and Welch's for means. */
export function independentDifference(
  kind: Kind,
  [first, second]: readonly [readonly Tally[], readonly Tally[]],
  level: Level,
): Difference | undefined {
  const [a, b] = [estimate(kind, first, level), estimate(kind, second, level)];
  if (!a || !b) return undefined;
  const [value, units] = [b.value - a.value, Math.min(a.units, b.units)];
  if (!a.interval || !b.interval) return { value, units, clear: false };
  const margins = (): [number, number] => {
    const [va = 0, vb = 0] = [first, second].map(
      (side) => standardError(residualsOf(side.filter(([, of]) => of))) ** 2,
    );
    const freedom = (va + vb) ** 2 / (va ** 2 / (a.units - 1) + vb ** 2 / (b.units - 1)) || units - 1;
    const margin = tQuantile(Math.max(1, freedom), level) * Math.sqrt(va + vb);
    return [margin, margin];
  };
  const [below, above] =
    kind === "mean"
      ? margins()
      : [
          Math.hypot(b.value - b.interval[0], a.interval[1] - a.value),
          Math.hypot(b.interval[1] - b.value, a.value - a.interval[0]),
        ];
  const interval: Estimate["interval"] = [value - below, value + above];
  // Newcombe's interval is too narrow where failures are rare and one side is small, as in a young canary.
  const clear = excludesZero(interval) && (kind === "mean" || fisherTest(first, second) < 1 - level);
  return { value, units, interval, clear };
}

function excludesZero([low, high]: [number, number]): boolean {
  return low > EPSILON || high < -EPSILON;
}

/** The two-sided chance of so uneven a split of gains and losses. It keeps a few cases from proving anything. */
function signTest(pairs: readonly (readonly [Tally, Tally])[]): number {
  const changes = pairs.map(([a, b]) => b[0] / b[1] - a[0] / a[1]).filter((change) => Math.abs(change) > EPSILON);
  const n = changes.length;
  const logChoose = logChooseUpTo(n);
  const gains = changes.filter((change) => change > 0).length;
  return twoSided(n, gains, (count) => logChoose(n, count) - n * Math.LN2);
}

/** Fisher's exact test, on effective counts. It keeps one early failure on a small side from proving anything. */
export function fisherTest(first: readonly Tally[], second: readonly Tally[]): number {
  const [a, b] = [countsOf(first), countsOf(second)];
  const [hits, n] = [a[0] + b[0], a[1] + b[1]];
  const logChoose = logChooseUpTo(n);
  return twoSided(hits, b[0], (count) => logChoose(b[1], count) + logChoose(a[1], hits - count) - logChoose(n, hits));
}

function countsOf(tallies: readonly Tally[]): Tally {
  const units = Math.round(effectiveUnits(tallies));
  return [Math.round(ratioOf(tallies) * units), units];
}

/** Twice the smaller tail, for a count from 0 to `most`. */
function twoSided(most: number, seen: number, logChanceOf: (count: number) => number): number {
  const chances = Array.from({ length: most + 1 }, (_, count) => Math.exp(logChanceOf(count)));
  return 2 * Math.min(0.5, sum(chances.slice(0, seen + 1)), sum(chances.slice(seen)));
}

function logChooseUpTo(most: number): (n: number, k: number) => number {
  const logFactorials = [0];
  const of = (n: number): number => logFactorials[n] ?? Infinity;
  for (let n = 1; n <= most; n++) logFactorials.push(of(n - 1) + Math.log(n));
  return (n, k) => of(n) - of(k) - of(n - k);
}
