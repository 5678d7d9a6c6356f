import { EPSILON } from "../figures/intervals.ts";
import { plural, quote } from "../text.ts";
import { type EvalReport, type EvalSide, MEASURES } from "./report.ts";

export interface Thresholds {
  /** The lowest pass rate that gets through, in percent. Default: 100, or 0 with `compare` or `baseline`. */
  minPass?: number | undefined;
  /** How many percentage points worse than the reference a gated rate may be. Default 5. */
  maxDrop?: number | undefined;
}

const GATED = ["passed", "toolChoice", "violations"] as const;

/**
 * Why a candidate may not ship. The gate goes by the measured figures and not by their intervals, which a handful of
 * cases makes so wide that anything would pass.
 */
export function reasonsAgainst(
  { candidate, reference, comparison }: Pick<EvalReport, "candidate" | "reference" | "comparison">,
  thresholds: Thresholds,
): string[] {
  const { minPass = reference ? 0 : 100, maxDrop = 5 } = thresholds;
  const reasons = [reference, candidate].flatMap((side) => (side ? unjudged(side) : []));
  const points = (rate: number): number => Number((rate * 100).toFixed(2));
  const passRate = candidate.figures.passed?.value;
  if (passRate !== undefined && passRate < minPass / 100 - EPSILON) {
    reasons.push(`${points(passRate)}% of the runs passed, and ${minPass}% must.`);
  }
  if (reference && thresholds.minPass === undefined) reasons.push(...unmeasured(candidate, reference));
  for (const name of GATED) {
    const { label, better } = MEASURES[name];
    const difference = comparison?.differences[name];
    const drop = (difference?.value ?? 0) * (better === "higher" ? -1 : 1);
    if (drop <= maxDrop / 100 + EPSILON) continue;
    const caveat = difference?.clear ? "" : " With so few cases changed, that may be chance.";
    reasons.push(
      `${label} is ${points(drop)} points worse than with ${reference?.label}, and ${maxDrop} are allowed.${caveat}`,
    );
  }
  return reasons;
}

/** No drop shows in a case that the baseline lacks, so editing a case would otherwise take it out of the gate. */
function unmeasured(candidate: EvalSide, reference: EvalSide): string[] {
  const known = new Set(reference.cases.map(({ name }) => name));
  const failed = candidate.cases.filter(
    ({ name, runs }) => !known.has(name) && runs.some(({ status }) => status === "failed"),
  );
  if (failed.length === 0) return [];
  const which = `${plural(failed.length, "new or changed case")} did not pass, the first being ${quote(failed[0]?.name)}.`;
  return [`${which} To accept that, save a new baseline or give a lowest pass rate.`];
}

function unjudged({ label, cases }: EvalSide): string[] {
  const errors = cases.flatMap(({ runs }) => runs.filter(({ status }) => status === "error"));
  if (errors.length === 0) return [];
  return [`${plural(errors.length, "run")} of ${label} could not be judged. The first: ${errors[0]?.error}`];
}
