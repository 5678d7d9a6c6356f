import { totalTokens, type Usage } from "../../core/journal/usage.ts";
import type { UncheckedCall } from "../../core/views/answer.ts";
import { type Difference, pairedDifference } from "../figures/differences.ts";
import { EPSILON, type Estimate, estimate, sumTallies, type Tally } from "../figures/intervals.ts";
import { type Measure, mapValues, meanOf, showSeconds } from "../figures/measure.ts";
import type { Check } from "../trials/judge.ts";

export const REPORT_VERSION = 1;

/** Plain JSON. Saved, it serves as a later eval's baseline. */
export interface EvalReport {
  version: typeof REPORT_VERSION;
  /** Whether the candidate meets `minPass` and `maxDrop`. */
  passed: boolean;
  /** Why the candidate did not pass. */
  reasons: string[];
  repeats: number;
  candidate: EvalSide;
  /** The compared contender, or the baseline's candidate. */
  reference?: EvalSide;
  comparison?: EvalComparison;
}

export interface EvalSide {
  label: string;
  /** Over the runs that were judged, with 95% intervals. One is unset if nothing counts towards it. */
  figures: { [Name in EvalFigure]?: Estimate | undefined };
  cases: EvalCase[];
}

export interface EvalCase {
  name: string;
  /** `file:line`. */
  where: string;
  /** Changes with what the case sends, serves or expects. */
  hash: string;
  runs: EvalRun[];
}

export interface EvalRun {
  /** `error` means that it was not judged, as after an outage. */
  status: "passed" | "failed" | "error";
  error?: string;
  turns: { text: string; calls: Omit<UncheckedCall, "id">[]; checks: Check[] }[];
  steps: number;
  usage: Usage;
  modelMs: number;
  /** The tools that were called and had no canned result. */
  uncanned: string[];
}

export interface EvalComparison {
  /** How many unchanged cases were judged on both sides. The other fields cover only these. */
  cases: number;
  /** The candidate's figures minus the reference's. */
  differences: { [Name in EvalFigure]?: Difference | undefined };
  /** The cases that pass less often, and more often, with the candidate. */
  worse: string[];
  better: string[];
}

export type EvalFigure =
  "passed" | "toolChoice" | "arguments" | "answer" | "violations" | "steps" | "tokens" | "cost" | "latencyMs";

const share = <T>(items: readonly T[], counts: (item: T) => boolean): Tally => [
  items.filter(counts).length,
  items.length,
];

const met = (label: string, about: Check["about"]): Measure<EvalRun> => ({
  label,
  kind: "rate",
  better: "higher",
  tally: ({ turns }) =>
    share(
      turns.flatMap(({ checks }) => checks.filter((check) => check.about === about)),
      ({ problem }) => problem === undefined,
    ),
});

export const MEASURES: Record<EvalFigure, Measure<EvalRun>> = {
  passed: { label: "Passed", kind: "rate", better: "higher", tally: (run) => [Number(run.status === "passed"), 1] },
  toolChoice: met("Tool choice", "tools"),
  arguments: met("Arguments", "arguments"),
  answer: met("Answer", "answer"),
  violations: {
    label: "Schema violations",
    kind: "rate",
    better: "lower",
    tally: ({ turns }) =>
      share(
        turns.flatMap(({ calls }) => calls),
        ({ status }) => status === "invalid",
      ),
  },
  steps: meanOf("Steps", ({ steps }) => steps),
  tokens: meanOf("Tokens", ({ usage }) => totalTokens(usage)),
  cost: meanOf("Cost", ({ usage }) => usage.cost),
  latencyMs: { ...meanOf<EvalRun>("Latency", ({ modelMs }) => modelMs), show: showSeconds },
};

export function sideOf(label: string, cases: EvalCase[]): EvalSide {
  const figure = (measure: Measure<EvalRun>): Estimate | undefined =>
    estimate(
      measure.kind,
      cases.map((each) => tallyOf(measure, each)),
    );
  return { label, figures: mapValues(MEASURES, figure), cases };
}

export function compareSides(reference: EvalSide, candidate: EvalSide): EvalComparison {
  const isJudged = (each: EvalCase): boolean => tallyOf(MEASURES.passed, each)[1] > 0;
  const pairs = candidate.cases.filter(isJudged).flatMap((own) => {
    const other = reference.cases.find(({ name, hash }) => name === own.name && hash === own.hash);
    return other && isJudged(other) ? [{ other, own }] : [];
  });
  const difference = (measure: Measure<EvalRun>): Difference | undefined =>
    pairedDifference(
      measure.kind,
      pairs.map(({ other, own }) => [tallyOf(measure, other), tallyOf(measure, own)]),
    );
  const rate = (each: EvalCase): number => tallyOf(MEASURES.passed, each).reduce((passed, runs) => passed / runs);
  const moved = (sign: number): string[] =>
    pairs.filter(({ other, own }) => sign * (rate(own) - rate(other)) > EPSILON).map(({ own }) => own.name);
  return { cases: pairs.length, differences: mapValues(MEASURES, difference), worse: moved(-1), better: moved(1) };
}

/** What went wrong in a case's runs, each said once. */
export function problemsOf({ runs }: EvalCase): string[] {
  const problems = runs.flatMap(({ status, error, turns, uncanned }) => [
    ...(error === undefined ? [] : [`not judged: ${error}`]),
    ...turns.flatMap(({ checks }, index) => {
      const turn = turns.length > 1 ? `message ${index + 1}, ` : "";
      return checks.flatMap(({ about, problem }) => (problem === undefined ? [] : `${turn}${about}: ${problem}`));
    }),
    ...(status === "failed" && uncanned.length > 0 ? [`note: no canned result for ${uncanned.join(", ")}`] : []),
  ]);
  return [...new Set(problems)];
}

function tallyOf(measure: Measure<EvalRun>, { runs }: EvalCase): Tally {
  return sumTallies(runs.filter(({ status }) => status !== "error").map(measure.tally));
}
