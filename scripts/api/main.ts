// Checks the reports in api/ and the generated tables in docs/reference/ or, with --write, writes them again.
import { spawnSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { commandsReport } from "./commands.ts";
import { referencePages } from "./pages.ts";
import { routesReport } from "./routes.ts";
import { typesReport } from "./types.ts";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));

const reports = { "types.md": typesReport(), "cli.txt": commandsReport(), "gateway.txt": routesReport() };
const { pages, problems } = referencePages(ROOT);

function fail(message: string): void {
  console.error(message);
  process.exitCode = 1;
}

function writeOrCheck(path: string, text: string, fix: string): void {
  const file = join(ROOT, path);
  if (process.argv.includes("--write")) writeFileSync(file, text);
  else if (readFileSync(file, "utf8") !== text) {
    spawnSync("diff", ["-u", file, "-"], { input: text, stdio: ["pipe", 2, 2] });
    fail(`${path} is out of date. ${fix}, run \`npm run api-report\`.`);
  }
}

for (const [name, report] of Object.entries(reports)) {
  writeOrCheck(`api/${name}`, report, "If the change keeps users' programs working");
}
for (const [path, page] of Object.entries(pages)) {
  writeOrCheck(path, page, "Its marked tables come from doc comments and the commands' help. Once those are right");
}
for (const problem of problems) fail(problem);

for (const line of reports["types.md"].split("\n")) {
  if (/\bany\b/.test(line.replace(/"[^"]*"/g, ""))) fail(`A public type has "any". Give it a type: ${line.trim()}`);
}
