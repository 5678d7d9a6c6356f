// npm run chaos -- [--seed 1] [--rounds 4] [--conversations 200] [--sqlite] [--without-mark] [--without-claim]
import { parseArgs } from "node:util";
import { OutlastError } from "outlast";
import { ROUND } from "./faults.ts";
import { missingFrom, rowOf } from "./figures.ts";
import { runChaos } from "./run.ts";
import { findTemporalPrograms } from "./temporal-programs.ts";

const { values } = parseArgs({
  options: {
    seed: { type: "string", default: "1" },
    rounds: { type: "string", default: "4" },
    conversations: { type: "string", default: "200" },
    sqlite: { type: "boolean", default: false },
    "without-mark": { type: "boolean", default: false },
    "without-claim": { type: "boolean", default: false },
  },
});

function refuse(message: string): never {
  console.error(message);
  return process.exit(2);
}

function whole(name: "seed" | "rounds" | "conversations"): number {
  if (/^[1-9]\d{0,8}$/.test(values[name])) return Number(values[name]);
  return refuse(`--${name} takes a whole number from 1, not ${JSON.stringify(values[name])}.`);
}

const [seed, rounds, conversations] = [whole("seed"), whole("rounds"), whole("conversations")];
// The run has servers of its own, so settings meant for others must not reach it.
for (const name of Object.keys(process.env)) {
  if (/^AWS_|^TEMPORAL_|^OUTLAST_(?!CACHE|.*_BIN)/.test(name)) delete process.env[name];
}
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => process.exit(130));
if (!values.sqlite) {
  await findTemporalPrograms().catch((error) => refuse(error instanceof OutlastError ? error.message : error));
}

const began = Date.now();
const seconds = () => Math.round((Date.now() - began) / 1000);
const faults = ROUND.filter((name) => !values.sqlite || name !== "restart of Temporal's Postgres");
const { breaches, figures, folder } = await runChaos({
  seed,
  rounds,
  conversations,
  faults,
  database: values.sqlite ? "sqlite" : "postgres",
  patienceMs: 150_000,
  without: (["mark", "claim"] as const).filter((safeguard) => values[`without-${safeguard}`]),
  say: (line) => console.log(`${String(seconds()).padStart(4)} s  ${line}`),
});

console.log();
for (const what of Object.keys(figures).sort()) console.log(`${String(figures[what]).padStart(6)}  ${what}`);
console.log();
const missing = missingFrom(figures, faults);
for (const what of missing) console.log(`NEVER HAPPENED ${what}`);
for (const breach of breaches) console.log(`BROKEN ${breach}`);
if (breaches.length > 0) console.log(`The histories, the logs and the timeline are in ${folder}`);
const outcome = breaches.length > 0 ? "Broken" : missing.length > 0 ? "Incomplete" : "Clean";
console.log(rowOf(figures, { seed, outcome, seconds: seconds() }));
process.exit(outcome === "Clean" ? 0 : 1);
