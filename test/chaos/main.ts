// npm run chaos -- [--seed 1] [--rounds 3] [--conversations 16] [--without-mark]
import { parseArgs } from "node:util";
import { FAULTS, type FaultName } from "./faults.ts";
import { saveHistories } from "./histories.ts";
import { runChaos } from "./run.ts";

const { values } = parseArgs({
  options: {
    seed: { type: "string", default: "1" },
    rounds: { type: "string", default: "3" },
    conversations: { type: "string", default: "16" },
    "without-mark": { type: "boolean", default: false },
  },
});

function whole(name: "seed" | "rounds" | "conversations"): number {
  if (/^[1-9]\d{0,8}$/.test(values[name])) return Number(values[name]);
  console.error(`--${name} takes a whole number from 1, not ${JSON.stringify(values[name])}.`);
  return process.exit(2);
}

// The run has servers of its own, so settings meant for others must not reach it.
for (const name of Object.keys(process.env)) {
  if (/^TEMPORAL_|^OUTLAST_(?!CACHE|.*_BIN)/.test(name)) delete process.env[name];
}
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => process.exit(130));

const seconds = () => Math.round(process.uptime());
const [seed, rounds] = [whole("seed"), whole("rounds")];
const { breaches, figures, histories } = await runChaos({
  seed,
  rounds,
  conversations: whole("conversations"),
  faults: Object.keys(FAULTS) as FaultName[],
  limitMs: Math.min((rounds + 1) * 180_000, 2 ** 31 - 1),
  withoutMark: values["without-mark"],
  say: (line) => console.log(`${String(seconds()).padStart(4)} s  ${line}`),
});

console.log();
for (const what of Object.keys(figures).sort()) console.log(`${String(figures[what]).padStart(6)}  ${what}`);
console.log();
for (const breach of breaches) console.log(`BROKEN ${breach}`);
if (breaches.length > 0) console.log(`The histories are in ${await saveHistories(histories)}`);
console.log(`Seed ${seed}: ${breaches.length === 0 ? "clean" : `${breaches.length} breaches`}, in ${seconds()} s.`);
process.exit(breaches.length === 0 ? 0 : 1);
