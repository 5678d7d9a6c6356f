import { mkdirSync, writeFileSync } from "node:fs";
import { availableParallelism, cpus } from "node:os";
import { dirname } from "node:path";
import { Command } from "commander";
import { type Figure, isMiss, lineOf, type Results, withoutTarget } from "./figures.ts";
import { actions } from "./jobs/actions.ts";
import { cancel } from "./jobs/cancel.ts";
import { followers } from "./jobs/followers.ts";
import { history } from "./jobs/history.ts";
import { idle } from "./jobs/idle.ts";
import { kit } from "./jobs/kit.ts";
import { longConversation, longTurn } from "./jobs/long.ts";
import { once } from "./jobs/once.ts";
import { page } from "./jobs/page.ts";
import { learnedQuota, statedQuota } from "./jobs/quota.ts";
import { refusals } from "./jobs/refusals.ts";
import { requests } from "./jobs/requests.ts";
import { rested } from "./jobs/rested.ts";
import { resume } from "./jobs/resume.ts";
import { scripts } from "./jobs/scripts.ts";
import { send } from "./jobs/send.ts";
import { start } from "./jobs/start.ts";
import { steps } from "./jobs/steps.ts";
import { throughput } from "./jobs/throughput.ts";
import { tokensOverRedis, tokensOverTemporal } from "./jobs/tokens.ts";
import { toolSearch } from "./jobs/tool-search.ts";
import { JOB_OPTIONS, type Options, VOID_TARGETS } from "./options.ts";

interface Job {
  run(options: Options): Promise<Figure[]>;
  takes?: (keyof Options)[];
}

/** What `--peers` runs if no job is named. */
const COMPARISON: Record<string, Job> = {
  steps: { run: steps, takes: ["only", "rounds", "steps", "cpuProf"] },
  throughput: { run: throughput, takes: ["only", "rounds", "steps", "conversations", "cpuProf"] },
  send: { run: send, takes: ["rounds", "cpuProf"] },
  start: { run: start, takes: ["rounds"] },
  idle: { run: idle, takes: ["conversations"] },
};
const JOBS: Record<string, Job> = {
  history: { run: history },
  actions: { run: actions, takes: ["toolSeconds"] },
  once: { run: once },
  rested: { run: rested },
  resume: { run: resume },
  cancel: { run: cancel },
  tokens: { run: tokensOverTemporal },
  "tokens-redis": { run: tokensOverRedis },
  followers: { run: followers },
  requests: { run: requests, takes: ["conversations"] },
  quota: { run: statedQuota, takes: ["conversations", "rate"] },
  "quota-learned": { run: learnedQuota, takes: ["conversations", "rate"] },
  kit: { run: kit },
  scripts: { run: scripts },
  refusals: { run: refusals },
  "tool-search": { run: toolSearch },
  "long-turn": { run: longTurn },
  "long-conversation": { run: longConversation },
  page: { run: page },
  ...COMPARISON,
};

const command = new Command("npm run bench --")
  .argument("[jobs...]", Object.keys(JOBS).join(", "))
  .option("--peers", "add Temporal's AI SDK and Strands integrations, and DBOS, to the contenders")
  .option("--check", "exit with 1 on a missed target")
  .option("--save <file>", "write the results as JSON")
  .exitOverride(({ exitCode }) => process.exit(exitCode && 2));
for (const option of JOB_OPTIONS) command.addOption(option);
const { check, save, ...options } = command.parse().opts<Options & { check?: boolean; save?: string }>();

const names = command.args.length > 0 ? command.args : Object.keys(options.peers ? COMPARISON : JOBS);
const unknown = names.find((name) => !Object.hasOwn(JOBS, name));
if (unknown) command.error(`There is no job "${unknown}". The jobs are: ${Object.keys(JOBS).join(", ")}.`);
const chosen = Object.entries(JOBS).filter(([name]) => names.includes(name));
for (const option of JOB_OPTIONS) {
  const key = option.attributeName() as keyof Options;
  if (!(key in options)) continue;
  if (!chosen.some(([, job]) => job.takes?.includes(key))) command.error(`None of these jobs takes ${option.long}.`);
  if (check) command.error(`--check needs the jobs as they are. Leave out ${option.long}.`);
}
process.on("SIGINT", () => process.exit(130));

const results: Results = {
  date: new Date().toISOString(),
  machine: `${availableParallelism()} cores of ${cpus()[0]?.model}, Node.js ${process.versions.node}`,
  arguments: process.argv.slice(2),
  jobs: {},
};
for (const [name, { run, takes = [] }] of chosen) {
  const isAltered = takes.some((key) => key in options && VOID_TARGETS.includes(key));
  console.log(isAltered ? `${name} (altered, so it has no targets)` : name);
  const figures = (await run(options)).map((figure) => (isAltered ? withoutTarget(figure) : figure));
  for (const figure of figures) console.log(lineOf(figure));
  if (check && figures.some(isMiss)) process.exitCode = 1;
  results.jobs[name] = figures;
  if (!save) continue;
  mkdirSync(dirname(save), { recursive: true });
  writeFileSync(save, `${JSON.stringify(results, null, 2)}\n`);
}
