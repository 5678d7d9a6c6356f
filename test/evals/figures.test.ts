import { expect, test } from "vitest";
import { fisherTest, independentDifference, pairedDifference } from "../../evals/figures/differences.ts";
import { estimate, type Tally, tQuantile } from "../../evals/figures/intervals.ts";

const coins = (heads: number, all: number): Tally[] => Array.from({ length: all }, (_, index) => [+(index < heads), 1]);
const rounded = (interval: number[] | undefined) => interval?.map((end) => Number(end.toFixed(4)));

function seeded(seed: number): () => number {
  let state = seed;
  return () => {
    state = (state * 48_271) % 2_147_483_647;
    return state / 2_147_483_647;
  };
}

test("intervals have their known values", () => {
  expect(rounded(estimate("rate", coins(81, 263))?.interval)).toEqual([0.2553, 0.3662]);
  expect(rounded(estimate("rate", coins(0, 20))?.interval)).toEqual([0, 0.1611]);
  expect(rounded(independentDifference("rate", [coins(48, 80), coins(56, 70)], 0.95)?.interval)).toEqual([
    0.0524, 0.3339,
  ]);
  const amounts = [2, 4, 4, 4, 5, 5, 7, 9].map((amount): Tally => [amount, 1]);
  expect(estimate("mean", amounts)?.interval?.[1]).toBeCloseTo(6.7875, 3);
  expect(fisherTest(coins(1, 12), coins(9, 12))).toBeCloseTo(0.002759, 6);
  expect(tQuantile(5, 0.99)).toBeCloseTo(4.032, 2);
  expect(tQuantile(30, 0.95)).toBeCloseTo(2.042, 3);
});

test("repeats of a case do not count as more cases", () => {
  const repeated = coins(8, 10).map(([passed]): Tally => [passed * 50, 50]);
  expect(estimate("rate", repeated)).toEqual(estimate("rate", coins(8, 10)));
});

test("nothing counted gives no figure, and one unit no interval for a mean", () => {
  expect(estimate("rate", [[0, 0]])).toBeUndefined();
  expect(estimate("mean", [[3, 1]])).toEqual({ value: 3, units: 1 });
});

test("pairing finds a loss that the sides' own intervals hide, but a few cases prove nothing", () => {
  const paired = (before: Tally[], after: Tally[]) =>
    pairedDifference(
      "rate",
      before.map((tally, index) => [tally, after[index]!] as const),
    )!;
  expect(paired(coins(30, 50), coins(22, 50)).clear).toBe(true);
  expect(independentDifference("rate", [coins(30, 50), coins(22, 50)], 0.95)?.clear).toBe(false);
  expect(paired(coins(4, 4), coins(0, 4))).toMatchObject({ value: -1, clear: false });
  expect(paired(coins(10, 10), coins(10, 10)).interval?.[0]).toBeLessThan(-0.2);
});

test("a young canary of an equal model is called worse under once in 200, however rare failures are", () => {
  const chances = (n: number, rate: number) => {
    const all = [(1 - rate) ** n];
    for (let k = 1; k <= Math.min(n, 30); k++) all.push((all[k - 1]! * (n - k + 1) * rate) / (k * (1 - rate)));
    return all;
  };
  for (const rate of [0.005, 0.02]) {
    let alarms = 0;
    for (const [inBase, first] of chances(200, rate).entries()) {
      for (const [inCanary, second] of chances(10, rate).entries()) {
        const { clear, value } = independentDifference("rate", [coins(inBase, 200), coins(inCanary, 10)], 0.99)!;
        if (clear && value > 0) alarms += first * second;
      }
    }
    expect(alarms).toBeLessThan(0.005);
  }
  expect(independentDifference("rate", [coins(1, 200), coins(3, 10)], 0.99)?.clear).toBe(true);
});

test("with cases of very different difficulty, intervals cover the truth and equal sides seldom differ", () => {
  const random = seeded(7);
  const TRIALS = 400;
  const counts = { covered: 0, differenceCovered: 0, pairedAlarms: 0, canaryAlarms: 0 };
  const difficulties = () => Array.from({ length: 20 }, () => (random() < 0.75 ? 0.95 : 0.15));
  const run = (chance: number, times = 5): Tally => [
    Array.from({ length: times }, random).filter((x) => x < chance).length,
    times,
  ];
  const holds = ([low, high]: number[], truth: number) => Number(low! <= truth && truth <= high!);
  for (let trial = 0; trial < TRIALS; trial++) {
    const cases = difficulties();
    const against = (factor: number) =>
      pairedDifference(
        "rate",
        cases.map((chance) => [run(chance), run(chance * factor)]),
      )!;
    const traffic = () => difficulties().map((chance) => run(chance, 1 + Math.floor(random() * 9)));
    counts.covered += holds(
      estimate(
        "rate",
        cases.map((chance) => run(chance)),
      )!.interval!,
      0.75,
    );
    counts.differenceCovered += holds(against(0.6).interval!, -0.3);
    counts.pairedAlarms += Number(against(1).clear);
    counts.canaryAlarms += Number(independentDifference("rate", [traffic(), traffic()], 0.99)!.clear);
  }
  expect(counts.covered / TRIALS).toBeGreaterThan(0.95);
  expect(counts.differenceCovered / TRIALS).toBeGreaterThan(0.95);
  expect(counts.pairedAlarms / TRIALS).toBeLessThan(0.05);
  expect(counts.canaryAlarms / TRIALS).toBeLessThan(0.01);
});
