import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { appendResult, readResults, summaryOf } from "./results.ts";
import { runSeries } from "./series.ts";

/** A file of results, and a run that adds 100 faults to it. */
function setUp(isBroken: (seed: number) => boolean) {
  const folder = mkdtempSync(join(tmpdir(), "outlast-results-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const file = join(folder, "results.jsonl");
  const figures = { "fault: kill -9": 10, "fault: lost replies": 90, messages: 400 };
  const run = async (seed: number) => {
    const breaches = isBroken(seed) ? ["no effect repeats"] : [];
    appendResult(file, { seed, commit: "abc", database: "sqlite", seconds: 50, breaches, folder, figures });
  };
  return { series: { file, seed: 1, minutes: Infinity }, run, seeds: () => readResults(file).map(({ seed }) => seed) };
}

test("a series goes on from its file until clean seeds have had enough faults, and is summed", async () => {
  const { series, run, seeds } = setUp((seed) => seed === 2);
  await runSeries({ ...series, faults: 100 }, run);
  expect(seeds()).toEqual([1]);
  await runSeries({ ...series, faults: 250 }, run);
  expect(seeds()).toEqual([1, 2, 3, 4]);

  expect(summaryOf(readResults(series.file)).split("\n")).toEqual(
    expect.arrayContaining([
      "At abc, with Temporal on sqlite: 2.00 faults a second.",
      "| Seeds that broke a promise | 1 |",
      "| Messages | 1,600 |",
      "| lost replies | 360 |",
      "NEVER HAPPENED fault: restart of S3",
      "no effect repeats",
    ]),
  );
});

test("a series stops after three broken seeds, and at a seed that leaves no result", async () => {
  const { series, run, seeds } = setUp(() => true);
  await runSeries({ ...series, faults: 1000 }, run);
  expect(seeds()).toEqual([1, 2, 3]);
  await expect(runSeries({ ...series, faults: 1000 }, async () => {})).rejects.toThrow("Seed 4 ended without a result");
});
