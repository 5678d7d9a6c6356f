import { randomUUID } from "node:crypto";
import { Deadline, timedOut } from "../../core/base/abort.ts";
import { causeOf } from "../../core/base/text.ts";
import { type Duration, toMs } from "../../core/base/time.ts";
import { TurnError } from "../../core/journal/turn-error.ts";
import { addUsage, NO_USAGE } from "../../core/journal/usage.ts";
import type { Answer } from "../../core/views/answer.ts";
import type { Trial } from "../plan.ts";
import type { EvalRun } from "../report/report.ts";
import { judge, MODEL_FAULTS } from "./judge.ts";
import type { Rig } from "./rig.ts";
import type { Stage } from "./stand-in.ts";

/** Holds a case's conversation once, and judges each turn. */
export async function runTrial(
  rig: Rig,
  trial: Trial,
  { timeout, signal }: { timeout: Duration; signal: AbortSignal | undefined },
): Promise<EvalRun> {
  const { actor, turns } = trial.case;
  const [name, id] = [rig.names.get(trial) as string, randomUUID()];
  const chat = rig.client.conversation(name, id, { actor });
  const stage: Stage = { trial, turn: 0, used: new Set(), uncanned: new Set(), modelMs: 0 };
  const run = emptyRun();
  const ask = (text: string): Promise<Answer> =>
    turns.length === 1 ? rig.client.run(name, text, { id, actor }) : chat.ask(text);

  const converse = async (): Promise<void> => {
    for (const [index, { text, expect }] of turns.entries()) {
      stage.turn = index;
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

  rig.stages.set(chat.workflowId, stage);
  const deadline = new Deadline(signal).in(toMs(timeout), () => timedOut(`The case did not end within ${timeout}.`));
  try {
    await deadline.run(converse);
  } catch (error) {
    // It fails if the conversation has ended by itself.
    await rig.terminate(chat.workflowId).catch(() => {});
    signal?.throwIfAborted();
    return notJudged(causeOf(error));
  } finally {
    rig.stages.delete(chat.workflowId);
  }
  const isMet = run.turns.every(({ checks }) => checks.every(({ problem }) => problem === undefined));
  return {
    ...run,
    status: isMet ? "passed" : "failed",
    modelMs: Math.round(stage.modelMs),
    uncanned: [...stage.uncanned],
  };
}

export function notJudged(error: string): EvalRun {
  return { ...emptyRun(), error };
}

function emptyRun(): EvalRun {
  return { status: "error", turns: [], steps: 0, usage: NO_USAGE, modelMs: 0, uncanned: [] };
}
