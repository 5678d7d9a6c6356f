// Checks the reports in api/ against the built package or, with --write, writes them again.
import { spawnSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { commandsReport } from "./commands.ts";
import { routesReport } from "./routes.ts";
import { typesReport } from "./types.ts";

const reports = { "types.md": typesReport(), "cli.txt": commandsReport(), "gateway.txt": routesReport() };

function fail(message: string): void {
  console.error(message);
  process.exitCode = 1;
}

for (const [name, report] of Object.entries(reports)) {
  const file = fileURLToPath(new URL(`../../api/${name}`, import.meta.url));
  if (process.argv.includes("--write")) writeFileSync(file, report);
  else if (readFileSync(file, "utf8") !== report) {
    spawnSync("diff", ["-u", file, "-"], { input: report, stdio: ["pipe", 2, 2] });
    fail(`api/${name} is out of date. If the change keeps users' programs working, run \`npm run api-report\`.`);
  }
}

for (const line of reports["types.md"].split("\n")) {
  if (/\bany\b/.test(line.replace(/"[^"]*"/g, ""))) fail(`A public type has "any". Give it a type: ${line.trim()}`);
}
