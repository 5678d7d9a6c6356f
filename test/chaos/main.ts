// npm run chaos. docs/how-it-works/chaos.md has the options.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { parseArgs } from "node:util";
import { OutlastError } from "outlast";
import { roundOf } from "./faults.ts";
import { buildLastRelease, ROOT } from "./packages.ts";
import { appendResult, isClean, missingIn, type Result, readResults, summaryOf } from "./results.ts";
import { runSeries } from "./series.ts";
import { findTemporalPrograms } from "./temporal-programs.ts";

const SWITCHES = ["sqlite", "skip-upgrade", "without-mark", "without-claim"] as const;

const { values } = parseArgs({
  options: {
    seed: { type: "string", default: "1" },
    rounds: { type: "string", default: "4" },
    // More at once would swamp two cores, and the timeouts would then come from the load and not from the faults.
    users: { type: "string", default: "24" },
    only: { type: "string", default: "" },
    sqlite: { type: "boolean" },
    "skip-upgrade": { type: "boolean" },
    "without-mark": { type: "boolean" },
    "without-claim": { type: "boolean" },
    results: { type: "string" },
    faults: { type: "string" },
    minutes: { type: "string" },
    summary: { type: "boolean" },
  },
});

function refuse(message: string): never {
  console.error(message);
  return process.exit(2);
}

function whole(name: "seed" | "rounds" | "users" | "faults" | "minutes"): number {
  if (values[name] === undefined) return Infinity;
  if (/^[1-9]\d{0,8}$/.test(values[name])) return Number(values[name]);
  return refuse(`--${name} takes a whole number from 1, not ${JSON.stringify(values[name])}.`);
}

/** One seed cannot show every feature, since it either encrypts or does not. */
function finish(results: Result[]): never {
  if (results.length === 0) refuse(`${values.results} has no results yet.`);
  console.log(`\n${summaryOf(results)}`);
  const isComplete = !(isSeries || values.summary) || missingIn(results).length === 0;
  return process.exit(isComplete && results.every(isClean) ? 0 : 1);
}

/** A process of its own leaves nothing behind for the next seed. */
function runApart(seed: number): Promise<unknown> {
  const flags = [
    `--seed=${seed}`,
    `--rounds=${rounds}`,
    `--users=${users}`,
    `--only=${values.only}`,
    `--results=${file}`,
  ];
  const switches = SWITCHES.filter((name) => values[name]).map((name) => `--${name}`);
  const jiti = `${ROOT}node_modules/.bin/jiti`;
  const child = spawn(process.execPath, [jiti, `${ROOT}test/chaos/main.ts`, ...flags, ...switches], {
    stdio: "inherit",
  });
  const stop = () => child.kill();
  process.on("exit", stop);
  return once(child, "exit").finally(() => process.off("exit", stop));
}

async function runSeed(): Promise<Result> {
  const { runChaos } = await import("./run.ts");
  const commit = execFileSync("git", ["describe", "--always", "--dirty"], { cwd: ROOT, encoding: "utf8" }).trim();
  const database = values.sqlite ? "sqlite" : "postgres";
  const began = Date.now();
  const seconds = () => Math.round((Date.now() - began) / 1000);
  const { breaches, figures, folder } = await runChaos({
    seed,
    rounds,
    users,
    database,
    faults: round,
    encrypts: seed % 2 === 0,
    upgrades,
    without,
    patienceMs: 150_000,
    say: (line) => console.log(`seed ${seed} ${String(seconds()).padStart(4)} s  ${line}`),
  });
  console.log();
  for (const what of Object.keys(figures).sort()) console.log(`${String(figures[what]).padStart(6)}  ${what}`);
  return { seed, commit, database, seconds: seconds(), breaches, folder: breaches[0] && folder, figures };
}

const [seed, rounds, faults, minutes] = [whole("seed"), whole("rounds"), whole("faults"), whole("minutes")];
const users = whole("users");
const without = (["mark", "claim"] as const).filter((safeguard) => values[`without-${safeguard}`]);
const upgrades = without.length === 0 && !values["skip-upgrade"];
const round = roundOf({ hasPostgres: !values.sqlite }).filter((name) => name.includes(values.only));
if (round.length === 0) refuse(`No large fault has ${JSON.stringify(values.only)} in its name.`);
const [file, isSeries] = [values.results, Math.min(faults, minutes) < Infinity];
if (!file && (isSeries || values.summary)) refuse("--faults, --minutes and --summary need --results <file>.");
if (values.summary) finish(readResults(file!));

// The run has servers of its own, so settings meant for others must not reach it.
for (const name of Object.keys(process.env)) {
  if (/^AWS_|^TEMPORAL_|^OUTLAST_(?!CACHE|.*_BIN)/.test(name)) delete process.env[name];
}
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = "true";
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => process.exit(130));
if (!values.sqlite) {
  await findTemporalPrograms().catch((error) => refuse(error instanceof OutlastError ? error.message : error));
}
if (upgrades) await buildLastRelease();

if (isSeries) {
  await runSeries({ file: file!, seed, faults, minutes }, runApart);
  finish(readResults(file!));
}
const result = await runSeed();
if (file) appendResult(file, result);
finish([result]);
