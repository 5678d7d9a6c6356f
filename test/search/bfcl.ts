// The Berkeley Function Calling Leaderboard's questions, and all of their tools as one catalogue.
import { existsSync, readFileSync } from "node:fs";
import type { Searchable } from "../../tools/search/ranking.ts";

const FOLDER = new URL("../../../shared/data/bfcl/", import.meta.url);

export const hasBfcl = existsSync(FOLDER);

export interface Question {
  text: string;
  /** The tools that its answer calls. */
  wanted: string[];
}

interface Row {
  id: string;
  question: { role: string; content: string }[][];
  function: { name: string; description: string; parameters: Searchable["schema"] }[];
  ground_truth: object[];
}

/** Of two tools with one name, the first counts. */
export function readBfcl(set: string): { tools: Searchable[]; questions: Question[] } {
  const rowsOf = (file: string): Row[] =>
    readFileSync(new URL(file, FOLDER), "utf8")
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
  const rows = rowsOf(`${set}.jsonl`);
  const answers = new Map(rowsOf(`${set}.answers.jsonl`).map((row) => [row.id, row.ground_truth]));
  const byName = new Map(
    rows
      .flatMap((row) => row.function)
      .toReversed()
      .map((tool) => [tool.name, tool]),
  );
  return {
    tools: [...byName.values()].map(({ name, description, parameters }) => ({ name, description, schema: parameters })),
    questions: rows.map(({ id, question }) => ({
      text: question
        .flat()
        .flatMap(({ role, content }) => (role === "user" ? content : []))
        .join(" "),
      wanted: [...new Set(answers.get(id)?.flatMap(Object.keys))],
    })),
  };
}

/** The percentage of wanted tools that are among the first eight, when the whole question is the query. */
export function recallOf(rank: (query: string) => string[], questions: readonly Question[]): number {
  const hits = questions.flatMap(({ text, wanted }) => {
    const found = rank(text).slice(0, 8);
    return wanted.map((name) => found.includes(name));
  });
  return (100 * hits.filter(Boolean).length) / hits.length;
}
