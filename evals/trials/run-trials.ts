import { randomUUID } from "node:crypto";
import { Deadline, timedOut } from "../../core/base/abort.ts";
import { causeOf } from "../../core/base/text.ts";
import { type Duration, toMs } from "../../core/base/time.ts";
import { TurnError } from "../../core/journal/turn-error.ts";
import { addUsage, NO_USAGE } from "../../core/journal/usage.ts";
import type { Answer } from "../../core/views/answer.ts";
import { inParallel } from "../in-parallel.ts";
import type { Trial } from "../plan.ts";
import type { EvalRun } from "../report/report.ts";
import type { EvalOptions } from "../run.ts";
import { type EvalEnvironment, withEnvironment } from "./environment.ts";
import { judge, MODEL_FAULTS } from "./judge.ts";
import type { RunState } from "./stand-in.ts";

/** Each figure is a number of runs. */
export interface EvalProgress {
  done: number;
  total: number;
  notPassed: number;
}

/** After this many errors a side's other runs are skipped: the gate has failed, and they would only wait on retries. */
const ERRORS_IN_A_ROW = 4;

/** Every run of every trial. The sides take turns, so that a provider's slow minute falls on both. */
export async function runTrials(
  sides: Trial[][],
  options: EvalOptions & { repeats: number; concurrency: number; timeout: Duration },
): Promise<Map<Trial, EvalRun[]>> {
  const { repeats, concurrency, timeout, signal, onProgress } = options;
  const streaks = sides.map((trials) => ({ trials, errors: 0 }));
  const round = (sides[0] ?? []).flatMap((_, index) =>
    streaks.map((side) => ({ side, trial: side.trials[index] as Trial })),
  );
  const queue = Array.from({ length: repeats }, () => round).flat();
  const runs = new Map(round.map(({ trial }): [Trial, EvalRun[]] => [trial, []]));
  const progress = { done: 0, total: queue.length, notPassed: 0 };
  onProgress?.({ ...progress });

  await withEnvironment(sides, options, (environment) =>
    inParallel(queue, concurrency, async ({ side, trial }) => {
      signal?.throwIfAborted();
      const run =
        side.errors >= ERRORS_IN_A_ROW
          ? notJudged(`It was skipped, after ${ERRORS_IN_A_ROW} runs in a row that could not be judged.`)
          : await runTrial(environment, trial, { timeout, signal });
      signal?.throwIfAborted();
      side.errors = run.status === "error" ? side.errors + 1 : 0;
      runs.get(trial)?.push(run);
      progress.done += 1;
      progress.notPassed += Number(run.status !== "passed");
      onProgress?.({ ...progress });
    }),
  );
  return runs;
}

/** Runs a case's conversation once, and judges each turn. */
async function runTrial(
  environment: EvalEnvironment,
  trial: Trial,
  { timeout, signal }: { timeout: Duration; signal: AbortSignal | undefined },
): Promise<EvalRun> {
  const { actor, turns } = trial.case;
  const [name, id] = [environment.names.get(trial) as string, randomUUID()];
  const chat = environment.client.conversation(name, id, { actor });
  const state: RunState = { trial, turn: 0, used: new Set(), uncanned: new Set(), modelMs: 0 };
  const run = emptyRun();
  const ask = (text: string): Promise<Answer> =>
    turns.length === 1 ? environment.client.run(name, text, { id, actor }) : chat.ask(text);

  const converse = async (): Promise<void> => {
    for (const [index, { text, expect }] of turns.entries()) {
      state.turn = index;
      const ended = await ask(text).catch((error: unknown) => {
        if (error instanceof TurnError && MODEL_FAULTS.includes(error.reason)) return error;
        throw error;
      });
      const [answer, failure] = ended instanceof TurnError ? [ended.partial, ended] : [ended, undefined];
      const calls = answer.calls.map(({ tool, input, status }) => ({ tool, input, status }));
      run.turns.push({ text: answer.text, calls, checks: judge(answer, failure, expect) });
      run.steps += answer.steps;
      run.usage = addUsage(run.usage, answer.usage);
    }
    if (turns.length > 1) await chat.end();
  };

  environment.states.set(chat.workflowId, state);
  const deadline = new Deadline(signal).in(toMs(timeout), () => timedOut(`The case did not end within ${timeout}.`));
  try {
    await deadline.run(converse);
  } catch (error) {
    // It fails if the conversation has ended by itself.
    await environment.terminate(chat.workflowId).catch(() => {});
    return notJudged(causeOf(error));
  } finally {
    environment.states.delete(chat.workflowId);
  }
  const isMet = run.turns.every(({ checks }) => checks.every(({ problem }) => problem === undefined));
  return {
    ...run,
    status: isMet ? "passed" : "failed",
    modelMs: Math.round(state.modelMs),
    uncanned: [...state.uncanned],
  };
}

function notJudged(error: string): EvalRun {
  return { ...emptyRun(), error };
}

function emptyRun(): EvalRun {
  return { status: "error", turns: [], steps: 0, usage: NO_USAGE, modelMs: 0, uncanned: [] };
}
