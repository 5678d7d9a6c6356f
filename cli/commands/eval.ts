import { mkdir, stat, writeFile } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import { ConfigError } from "../../core/base/errors.ts";
import type { Contender } from "../../evals/contender.ts";
import { evalJUnit } from "../../evals/report/junit.ts";
import { evalTable } from "../../evals/report/table.ts";
import { type EvalOptions, runEval } from "../../evals/run.ts";
import { readText } from "../../evals/text.ts";
import { loadConfig } from "../../workers/load-config.ts";
import { exactJson, note, print, printJson, progressBar } from "../output/terminal.ts";
import { stopRequested } from "../process.ts";

type Passed = "agent" | "only" | "repeats" | "concurrency" | "timeout" | "address" | "minPass" | "maxDrop";

/** `instructions` is the name of a file here. */
interface EvalCommandOptions extends Contender, Pick<EvalOptions, Passed> {
  config?: string;
  compare?: string;
  baseline?: string;
  json?: boolean;
  junit?: string;
  save?: string;
}

export async function evaluate(cases: string[], { json, junit, save, ...options }: EvalCommandOptions): Promise<void> {
  for (const file of [junit, save]) if (file) await prepare(file, cases);
  const [bar, stop] = [progressBar(), new AbortController()];
  void stopRequested().then(() => stop.abort());
  const report = await runEval({
    ...options,
    instructions: options.instructions && (await readText(options.instructions)).trim(),
    config: await loadConfig(options.config),
    cases,
    token: process.env.OUTLAST_ACTOR_TOKEN || undefined,
    signal: stop.signal,
    onProgress: ({ done, total, notPassed }) => bar.show(done, total, `runs, ${notPassed} not passed`),
  })
    .catch((error: unknown) => (stop.signal.aborted ? undefined : Promise.reject(error)))
    .finally(bar.clear);

  process.exitCode = report ? Number(!report.passed) : 130;
  if (!report) return note("The eval was stopped, and has no report.", "yellow");
  if (json) printJson(report);
  else print(evalTable(report));
  if (junit) await writeFile(junit, evalJUnit(report));
  if (!save) return;
  // A report that failed must not replace the baseline that it failed against.
  if (!report.passed && options.baseline && resolve(save) === resolve(options.baseline)) note(`${save} is unchanged.`);
  else await writeFile(save, `${exactJson(report, 2)}\n`);
}

/** Checks a report's path before the eval runs, so that a mistake costs no model calls. */
async function prepare(file: string, cases: string[]): Promise<void> {
  if (/\.(ya?ml|jsonl)$/i.test(file) || cases.some((each) => resolve(each) === resolve(file)))
    throw new ConfigError(`${file} may hold cases, which the report would replace. Name a .json or an .xml file.`);
  if ((await stat(file).catch(() => undefined))?.isDirectory())
    throw new ConfigError(`${file} is a folder. Name a .json or an .xml file.`);
  await mkdir(dirname(file), { recursive: true });
}
