import { appendFileSync, existsSync, readFileSync } from "node:fs";
import { missingFrom } from "./figures.ts";

/** One seed's line in a file of results. */
export interface Result {
  seed: number;
  commit: string;
  database: string;
  seconds: number;
  breaches: string[];
  /** Where the evidence is, if there were breaches. */
  folder?: string | undefined;
  figures: Record<string, number>;
}

export function readResults(file: string): Result[] {
  const lines = existsSync(file) ? readFileSync(file, "utf8").split("\n") : [];
  return lines.filter(Boolean).map((line) => JSON.parse(line));
}

export function appendResult(file: string, result: Result): void {
  appendFileSync(file, `${JSON.stringify(result)}\n`);
}

export const isClean = ({ breaches }: Result) => breaches.length === 0;

export function faultsIn(results: Result[]): number {
  return totalOf(sumOf(results), "fault: ");
}

export function missingIn(results: Result[]): string[] {
  return missingFrom(sumOf(results), { hasPostgres: results.some(({ database }) => database === "postgres") });
}

/** The tables of docs/how-it-works/chaos.md, and then whatever keeps these results from being a proof. */
export function summaryOf(results: Result[]): string {
  const figures = sumOf(results);
  const seconds = results.reduce((total, each) => total + each.seconds, 0);
  const all = (field: "commit" | "database") => [...new Set(results.map((each) => each[field]))].join(", ");
  const totals = {
    Seeds: results.length,
    "Seeds that broke a promise": results.filter((each) => !isClean(each)).length,
    Faults: faultsIn(results),
    Conversations: figures.conversations,
    Messages: figures.messages,
    Calls: figures.calls,
    "`once` calls": figures["once calls"],
    "Of those, `unknown`": totalOf(figures, "once calls: unknown"),
    "Of those, `already_done`": totalOf(figures, "once calls: already done"),
    Rollovers: figures.rollovers,
    "Histories replayed": figures["histories replayed"],
    Minutes: Math.round(seconds / 60),
  };
  const faults = Object.entries(figures)
    .flatMap(([what, times]): Row[] => (what.startsWith("fault: ") ? [[what.slice("fault: ".length), times]] : []))
    .sort(([, a = 0], [, b = 0]) => b - a);
  return [
    `At ${all("commit")}, with Temporal on ${all("database")}: ${(totals.Faults / seconds).toFixed(2)} faults a second.`,
    tableOf(["In all", "Count"], Object.entries(totals)),
    tableOf(["Fault", "Times"], faults),
    missingIn(results)
      .map((what) => `NEVER HAPPENED ${what}`)
      .join("\n"),
    ...results
      .filter((each) => !isClean(each))
      .map(({ seed, breaches, folder }) => `BROKEN seed ${seed}, see ${folder}:\n${breaches.join("\n")}`),
  ]
    .filter(Boolean)
    .join("\n\n");
}

type Row = [name: string, count: number | undefined];

function tableOf(head: string[], rows: Row[]): string {
  const cells = rows.map(([name, count = 0]) => [name, count.toLocaleString("en")]);
  return [head, ["---", "---"], ...cells].map((row) => `| ${row.join(" | ")} |`).join("\n");
}

function sumOf(results: Result[]): Record<string, number> {
  const sum: Record<string, number> = {};
  for (const [what, times] of results.flatMap(({ figures }) => Object.entries(figures))) {
    sum[what] = (sum[what] ?? 0) + times;
  }
  return sum;
}

function totalOf(figures: Record<string, number>, start: string): number {
  return Object.entries(figures).reduce((total, [what, times]) => total + (what.startsWith(start) ? times : 0), 0);
}
