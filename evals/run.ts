import { z } from "zod";
import { ConfigError } from "../core/base/errors.ts";
import type { Duration } from "../core/base/time.ts";
import { checkConfig } from "../core/checks/config.ts";
import { checkOptions, functionOption, optionsObject, timeoutOption } from "../core/checks/options.ts";
import type { Config } from "../core/define/config.ts";
import type { Case } from "./cases/case.ts";
import { type Contender, contenderOption, contenderShape, labelOf } from "./contender.ts";
import { hashOfCase, readBaseline } from "./report/baseline.ts";
import { reasonsAgainst, type Thresholds } from "./report/gate.ts";
import { compareSides, type EvalReport, type EvalSide, REPORT_VERSION, sideOf } from "./report/report.ts";
import { quote } from "./text.ts";
import { contains } from "./trials/match.ts";
import type { EvalProgress } from "./trials/run-trials.ts";

export interface EvalOptions extends Contender, Thresholds {
  config: Config;
  /** Case files, in YAML, JSON or JSON Lines. */
  cases: string | readonly string[];
  /** The agent to run every case on. Default: each case's own, or the config's only agent. */
  agent?: string | undefined;
  /** Only the cases whose name holds this. */
  only?: string | undefined;
  /** The reference, which runs the same cases: a contender, a variant's name or a model's label. */
  compare?: Contender | string | undefined;
  /** An earlier report, or its file, as the reference. */
  baseline?: EvalReport | string | undefined;
  /** Runs of each case. Default 1. */
  repeats?: number | undefined;
  /** Runs at once. Default 4. */
  concurrency?: number | undefined;
  /** The time limit for each run. Default `"5m"`. */
  timeout?: Duration | undefined;
  /** A Temporal server to use, with a task queue of the eval's own. Default: one that is started for the eval. */
  address?: string | undefined;
  /** The actors' bearer token, for listing the tools of MCP servers with `auth: "actor"`. */
  token?: string | undefined;
  onProgress?: ((progress: EvalProgress) => void) | undefined;
  signal?: AbortSignal | undefined;
}

const text = z.string().min(1).optional();
const percent = z.number().min(0).max(100).optional();

const evalOptions = optionsObject({
  ...contenderShape,
  config: z.unknown(),
  cases: z.union([z.string(), z.array(z.string()).min(1)], { error: "expected a case file's path, or a list of them" }),
  ...{ agent: text, only: text, address: text, token: text, minPass: percent, maxDrop: percent },
  compare: contenderOption.optional(),
  baseline: z.unknown().optional(),
  repeats: z.int().min(1).max(1000).default(1),
  concurrency: z.int().min(1).max(64).default(4),
  timeout: timeoutOption.default("5m"),
  onProgress: functionOption.optional(),
  signal: z.instanceof(AbortSignal).optional(),
});

/** Runs cases through the real workflow, with canned results in place of every tool, and reports how the model did. */
export async function runEval(options: EvalOptions): Promise<EvalReport> {
  const { compare, repeats, concurrency, timeout } = checkOptions(evalOptions, options, "runEval");
  const { variant, model, instructions, baseline, maxDrop } = options;
  checkConfig(options.config);
  if (compare && baseline) throw new ConfigError("An eval has one reference. Give compare or baseline, not both.");
  if (maxDrop !== undefined && !compare && !baseline)
    throw new ConfigError("A drop is measured from a reference. Give compare or baseline too.");
  if (compare && (variant ?? model ?? instructions) === undefined)
    throw new ConfigError("compare names the reference. Name the candidate too: a variant, a model or instructions.");

  // Whoever imports outlast/testing for the mock model alone should not wait for a worker to load.
  const [{ readCases }, { planTrials }, { runTrials }] = await Promise.all([
    import("./cases/read.ts"),
    import("./plan.ts"),
    import("./trials/run-trials.ts"),
  ]);
  const cases = chosen(await readCases([options.cases].flat()), options.only);
  const saved = baseline === undefined ? undefined : await readBaseline(baseline, cases);
  const contenders = [{ variant, model, instructions }, ...(compare ? [compare] : [])];
  const sides = await planTrials(cases, contenders, options);
  const runs = await runTrials(sides, { ...options, repeats, concurrency, timeout });

  const [candidate, reference = saved] = sides.map((trials, index) =>
    sideOf(
      labelOf(contenders[index] as Contender),
      trials.map((trial) => {
        const { name, where } = trial.case;
        return { name, where, hash: hashOfCase(trial.case), runs: runs.get(trial) ?? [] };
      }),
    ),
  ) as [EvalSide, EvalSide?];
  const found = { candidate, ...(reference && { reference, comparison: compareSides(reference, candidate) }) };
  const reasons = reasonsAgainst(found, options);
  return { version: REPORT_VERSION, passed: reasons.length === 0, reasons, repeats, ...found };
}

function chosen(cases: Case[], only: string | undefined): Case[] {
  const kept = cases.filter(({ name }) => only === undefined || contains(name, only));
  if (kept.length === 0) throw new ConfigError(`No case has ${quote(only)} in its name.`);
  return kept;
}
