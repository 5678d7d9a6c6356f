import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { commandRows, flagRows } from "./command-tables.ts";
import { optionTable } from "./option-tables.ts";

const FOLDER = "docs/reference";

/** What to generate is `commands`, `flags`, or `<Type>, <Type> in <file>` for a table of options. */
const REGION = /^(<!-- generated: (.+) -->)\n[\s\S]*?^(<!-- end -->)$/gm;

/** The reference pages that have generated tables, by their path from `root`, with those tables filled in. */
export function referencePages(root: string): { pages: Record<string, string>; problems: string[] } {
  const pages: Record<string, string> = {};
  const problems: string[] = [];
  const listed = new Set<string>();
  const bases = new Set<string>();

  function rowsOf(subject: string): string[][] {
    if (subject === "commands") return commandRows();
    if (subject === "flags") return flagRows();
    const [types = "", file = ""] = subject.split(" in ");
    const names = types.split(", ");
    const table = optionTable(join(root, file), names);
    for (const name of names) listed.add(name);
    for (const base of table.bases) bases.add(base);
    problems.push(
      ...table.undocumented.map((option) => `${option} needs a doc comment that says what it means, in ${file}.`),
    );
    return table.rows;
  }

  for (const name of readdirSync(join(root, FOLDER)).filter((each) => each.endsWith(".md"))) {
    const page = readFileSync(join(root, FOLDER, name), "utf8");
    if (!page.match(REGION)) continue;
    pages[`${FOLDER}/${name}`] = page.replace(REGION, (_, start, subject, end) =>
      [start, markdownTable(rowsOf(subject)), end].join("\n\n"),
    );
  }
  for (const base of bases) {
    if (!listed.has(base)) problems.push(`No page in ${FOLDER} lists the options that come from ${base}. Add a table.`);
  }
  return { pages, problems };
}

/** Laid out as Biome would, so that formatting a page changes nothing. */
function markdownTable(rows: string[][]): string {
  const [head = [], ...body] = rows.map((row) => row.map((cell) => cell.replaceAll("|", "\\|")));
  const widths = head.map((_, column) => Math.max(...[head, ...body].map((row) => row[column]?.length ?? 0)));
  return [head, widths.map((width) => "-".repeat(width)), ...body]
    .map((row) => `| ${row.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join(" | ")} |`)
    .join("\n");
}
