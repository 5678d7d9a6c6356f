// Installs the dependencies if they are missing, so that `npm start` and `npm test` work on a fresh clone.
import { spawnSync } from "node:child_process";
import { existsSync, lstatSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const root = fileURLToPath(new URL("..", import.meta.url));
const modules = join(root, "node_modules");
const { dependencies, devDependencies, engines } = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));

const oldest = engines.node.replace(">=", "");
if (process.versions.node.localeCompare(oldest, "en", { numeric: true }) < 0) {
  console.error(`Outlast needs Node.js ${oldest} or newer, and this is ${process.versions.node}.`);
  process.exit(1);
}

// npm writes .package-lock.json last, so an interrupted install lacks it.
const expected = [".package-lock.json", ...Object.keys({ ...dependencies, ...devDependencies })];
const complete = expected.every((name) => existsSync(join(modules, name)));
// `npm ci` empties node_modules first, which would wreck one that is a link to another checkout's.
const borrowed = lstatSync(modules, { throwIfNoEntry: false })?.isSymbolicLink();

if (!complete && !borrowed) {
  console.error("Installing dependencies. This happens once.");
  const command = "npm ci --include=dev --ignore-scripts --no-audit --no-fund --loglevel=error";
  process.exitCode = spawnSync(command, { cwd: root, stdio: ["ignore", 2, 2], shell: true }).status ?? 1;
}
