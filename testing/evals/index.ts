export type { Contender } from "./contender.ts";
export type { Difference } from "./figures/differences.ts";
export type { Estimate } from "./figures/intervals.ts";
export { evalJUnit } from "./junit.ts";
export type { EvalCase, EvalComparison, EvalReport, EvalRun, EvalSide } from "./report.ts";
export { type EvalOptions, runEval } from "./run.ts";
export type { EvalProgress } from "./run-trials.ts";
export { evalTable } from "./table.ts";
