import { sum } from "../figures/intervals.ts";
import { oneLine } from "../text.ts";
import { type EvalCase, type EvalReport, problemsOf } from "./report.ts";
import { evalTable, passesOf } from "./table.ts";

interface Test {
  name: string;
  file?: string;
  line?: string;
  seconds: number;
  outcome?: { tag: "failure" | "error"; lines: string[] } | undefined;
}

/** An eval's report as JUnit XML: a test for each of the candidate's cases, and one for the gate. */
export function evalJUnit(report: EvalReport): string {
  const { candidate, passed, reasons } = report;
  const gate: Test = { name: "The gate", seconds: 0, outcome: passed ? undefined : { tag: "failure", lines: reasons } };
  const tests = [...candidate.cases.map(testOf), gate];
  const counted = (tag: string): number => tests.filter(({ outcome }) => outcome?.tag === tag).length;
  const time = sum(tests.map(({ seconds }) => seconds)).toFixed(3);
  const totals = { tests: tests.length, failures: counted("failure"), errors: counted("error"), time };
  return [
    '<?xml version="1.0" encoding="UTF-8"?>',
    `<testsuites${attributes({ name: "outlast eval", ...totals })}>`,
    `  <testsuite${attributes({ name: candidate.label, ...totals })}>`,
    ...tests.map((test) => `    ${elementOf(test, candidate.label)}`),
    `    <system-out>${evalTable(report).split("\n").map(escaped).join("\n")}</system-out>`,
    "  </testsuite>",
    "</testsuites>\n",
  ].join("\n");
}

function testOf(each: EvalCase): Test {
  const [, file, line] = /^(.*):(\d+)$/s.exec(each.where) ?? [];
  const problems = problemsOf(each);
  const tag = each.runs.some(({ status }) => status === "error") ? "error" : "failure";
  const lines = [...problems, `It passed ${passesOf(each)}.`];
  const seconds = sum(each.runs.map(({ modelMs }) => modelMs)) / 1000;
  return { name: each.name, file, line, seconds, outcome: problems.length > 0 ? { tag, lines } : undefined };
}

function elementOf({ seconds, outcome, ...own }: Test, classname: string): string {
  const open = `<testcase${attributes({ ...own, classname, time: seconds.toFixed(3) })}`;
  if (!outcome) return `${open}/>`;
  const { tag, lines } = outcome;
  return `${open}><${tag}${attributes({ message: lines[0] })}>${lines.map(escaped).join("\n")}</${tag}></testcase>`;
}

function attributes(values: Record<string, string | number | undefined>): string {
  return Object.entries(values)
    .map(([name, value]) => (value === undefined ? "" : ` ${name}="${escaped(String(value))}"`))
    .join("");
}

function escaped(text: string): string {
  return oneLine(text).replace(/[&<>"]/g, (character) => `&#${character.charCodeAt(0)};`);
}
