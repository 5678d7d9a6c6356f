import { directionOf, showDifference, showEstimate } from "../figures/measure.ts";
import { columns, oneLine, plural } from "../text.ts";
import { type EvalCase, type EvalFigure, type EvalReport, MEASURES, problemsOf } from "./report.ts";

const SHOWN_PROBLEMS = 5;

/** An eval's report for a person: the cases that did not pass, the figures, and the gate's verdict. */
export function evalTable(report: EvalReport): string {
  const { candidate, passed, reasons } = report;
  const sections = [
    candidate.cases.flatMap((each) => caseLines(each, report)),
    figureLines(report),
    noteLines(report),
    [`${candidate.label} ${passed ? "passes the gate." : "fails the gate:"}`, ...reasons.map((each) => `  ${each}`)],
  ];
  return sections
    .filter((lines) => lines.length > 0)
    .map((lines) => lines.map(oneLine).join("\n"))
    .join("\n\n");
}

export function passesOf({ runs }: EvalCase): string {
  return `${runs.filter(({ status }) => status === "passed").length} of ${runs.length}`;
}

function caseLines(own: EvalCase, { reference }: EvalReport): string[] {
  const problems = problemsOf(own);
  if (problems.length === 0) return [];
  const other = reference?.cases.find(({ name }) => name === own.name);
  const before = other ? `, and ${passesOf(other)} with ${reference?.label}` : "";
  const more = problems.length > SHOWN_PROBLEMS ? [`and ${problems.length - SHOWN_PROBLEMS} more`] : [];
  return [
    `✗ ${own.name} (${own.where}): passed ${passesOf(own)}${before}`,
    ...[...problems.slice(0, SHOWN_PROBLEMS), ...more].map((problem) => `    ${problem}`),
  ];
}

function figureLines({ candidate, reference, comparison }: EvalReport): string[] {
  const sides = reference ? [reference, candidate] : [candidate];
  const rows = (Object.keys(MEASURES) as EvalFigure[]).map((name) => {
    const [measure, difference] = [MEASURES[name], comparison?.differences[name]];
    const change = comparison ? [showDifference(measure, difference), directionOf(measure, difference) ?? ""] : [];
    return [measure.label, ...sides.map(({ figures }) => showEstimate(measure, figures[name])), ...change];
  });
  return columns([["", ...sides.map(({ label }) => label), ...(comparison ? ["Difference"] : [])], ...rows]);
}

function noteLines({ candidate: { cases }, comparison, repeats }: EvalReport): string[] {
  const uncanned = new Set(cases.flatMap(({ runs }) => runs.flatMap((run) => run.uncanned)));
  const notes = [
    `${plural(cases.length, "case")}, ${plural(repeats, "run")} of each. In brackets: 95% intervals over cases.`,
    comparison && `${plural(comparison.worse.length, "case")} got worse, and ${comparison.better.length} better.`,
    comparison &&
      comparison.cases < cases.length &&
      `The difference leaves out ${plural(cases.length - comparison.cases, "case")}: new, changed or not judged.`,
    uncanned.size > 0 && `Calls with no canned result were answered with an error: ${[...uncanned].join(", ")}.`,
  ];
  return notes.filter((note) => typeof note === "string");
}
