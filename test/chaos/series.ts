import { faultsIn, isClean, readResults } from "./results.ts";

/** Each broken seed leaves evidence to read, and more of it seldom says more. */
const MOST_BROKEN = 3;

interface Series {
  file: string;
  /** The first seed, unless the file has that or a later one. */
  seed: number;
  /** Only the faults of clean seeds count toward this, those already in the file included. */
  faults: number;
  /** No seed begins after this. */
  minutes: number;
}

/** Runs one seed after another. `run` must add that seed's result to the file. */
export async function runSeries(series: Series, run: (seed: number) => Promise<unknown>): Promise<void> {
  const end = Date.now() + series.minutes * 60_000;
  for (let broken = 0; broken < MOST_BROKEN && Date.now() < end; ) {
    const results = readResults(series.file);
    if (faultsIn(results.filter(isClean)) >= series.faults) return;
    const seed = Math.max(series.seed, ...results.map((each) => each.seed + 1));
    await run(seed);
    const result = readResults(series.file).find((each) => each.seed === seed);
    if (!result) throw new Error(`Seed ${seed} ended without a result. The same command goes on from there.`);
    if (!isClean(result)) broken++;
  }
}
