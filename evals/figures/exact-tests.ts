import { EPSILON, effectiveUnits, ratioOf, sum, type Tally } from "./intervals.ts";

/** The two-sided chance of so uneven a split of gains and losses. It keeps a few cases from proving anything. */
export function signTest(pairs: readonly (readonly [Tally, Tally])[]): number {
  const changes = pairs.map(([a, b]) => b[0] / b[1] - a[0] / a[1]).filter((change) => Math.abs(change) > EPSILON);
  const n = changes.length;
  const logChoose = logChooseUpTo(n);
  const gains = changes.filter((change) => change > 0).length;
  return twoSided(n, gains, (count) => logChoose(n, count) - n * Math.LN2);
}

/** Fisher's, on effective counts. It keeps one early failure on a small side from proving anything. */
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
