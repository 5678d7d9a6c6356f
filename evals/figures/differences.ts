import { fisherTest, signTest } from "./exact-tests.ts";
import {
  EPSILON,
  type Estimate,
  estimate,
  type Kind,
  type Level,
  mean,
  ratioOf,
  residualsOf,
  standardError,
  type Tally,
  tQuantile,
} from "./intervals.ts";

/** The second side's figure less the first's. */
export interface Difference extends Estimate {
  /** Chance alone is unlikely to give it. */
  clear: boolean;
}

/** For two sides that ran the same cases, at 95%. Pairing takes out how much the cases differ from each other. */
export function pairedDifference(kind: Kind, all: readonly (readonly [Tally, Tally])[]): Difference | undefined {
  const pairs = all.filter(([first, second]) => first[1] + second[1] > 0);
  const [first, second] = [pairs.map((pair) => pair[0]), pairs.map((pair) => pair[1])];
  const [value, units] = [ratioOf(second) - ratioOf(first), pairs.length];
  if (Number.isNaN(value)) return undefined;
  if (kind === "mean" && units === 1) return { value, units, clear: false };

  const pulls = residualsOf(first);
  const changes = residualsOf(second).map((pull, index) => value + pull - (pulls[index] as number));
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
