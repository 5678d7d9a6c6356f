import type { Duration } from "../../core/base/time.ts";
import { inParallel } from "../in-parallel.ts";
import type { Trial } from "../plan.ts";
import type { EvalRun } from "../report/report.ts";
import type { EvalOptions } from "../run.ts";
import { withRig } from "./rig.ts";
import { notJudged, runTrial } from "./run-trial.ts";

/** In runs. */
export interface EvalProgress {
  done: number;
  total: number;
  notPassed: number;
}

/** The gate has failed by then, and each further run would only wait out its retries. */
const ERRORS_IN_A_ROW = 4;

/** Every run of every trial. The sides take turns, so that a provider's slow minute falls on both. */
export async function runTrials(
  sides: Trial[][],
  options: EvalOptions & { repeats: number; concurrency: number; timeout: Duration },
): Promise<Map<Trial, EvalRun[]>> {
  const { repeats, concurrency, timeout, signal, address, onProgress } = options;
  const streaks = sides.map((trials) => ({ trials, errors: 0 }));
  const round = (sides[0] ?? []).flatMap((_, index) =>
    streaks.map((side) => ({ side, trial: side.trials[index] as Trial })),
  );
  const queue = Array.from({ length: repeats }, () => round).flat();
  const runs = new Map(round.map(({ trial }): [Trial, EvalRun[]] => [trial, []]));
  const progress = { done: 0, total: queue.length, notPassed: 0 };
  onProgress?.({ ...progress });

  await withRig(sides, address, (rig) =>
    inParallel(queue, concurrency, async ({ side, trial }) => {
      signal?.throwIfAborted();
      const run =
        side.errors >= ERRORS_IN_A_ROW
          ? notJudged(`It was skipped, after ${ERRORS_IN_A_ROW} runs in a row that could not be judged.`)
          : await runTrial(rig, trial, { timeout, signal });
      side.errors = run.status === "error" ? side.errors + 1 : 0;
      runs.get(trial)?.push(run);
      progress.done += 1;
      progress.notPassed += Number(run.status !== "passed");
      onProgress?.({ ...progress });
    }),
  );
  return runs;
}
