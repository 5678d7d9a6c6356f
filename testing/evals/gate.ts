import { EPSILON } from "./figures/differences.ts";
import { type EvalReport, type EvalSide, MEASURES } from "./report.ts";
import { plural } from "./text.ts";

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
  { minPass = reference ? 0 : 100, maxDrop = 5 }: Thresholds,
): string[] {
  const reasons = [reference, candidate].flatMap((side) => (side ? unjudged(side) : []));
  const points = (rate: number): number => Number((rate * 100).toFixed(2));
  const passRate = candidate.figures.passed?.value;
  if (passRate !== undefined && passRate < minPass / 100 - EPSILON) {
    reasons.push(`${points(passRate)}% of the runs passed, and ${minPass}% must.`);
  }
  for (const name of GATED) {
    const { label, better } = MEASURES[name];
    const difference = comparison?.differences[name];
    const drop = (difference?.value ?? 0) * (better === "higher" ? -1 : 1);
    if (drop <= maxDrop / 100 + EPSILON) continue;
    const doubt = difference?.clear ? "" : " With so few cases changed, that may be chance.";
    reasons.push(
      `${label} is ${points(drop)} points worse than with ${reference?.label}, and ${maxDrop} are allowed.${doubt}`,
    );
  }
  return reasons;
}

function unjudged({ label, cases }: EvalSide): string[] {
  const errors = cases.flatMap(({ runs }) => runs.filter(({ status }) => status === "error"));
  if (errors.length === 0) return [];
  return [`${plural(errors.length, "run")} of ${label} could not be judged. The first: ${errors[0]?.error}`];
}
