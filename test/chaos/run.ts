import { once, setMaxListeners } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { inspect } from "node:util";
import { type Client, connect, openAudit } from "outlast/client";
import { startDevServer, startMockModel } from "outlast/testing";
import { newKey } from "../../stores/keys.ts";
import { CHECKS, type Evidence, evidenceOf } from "./checks.ts";
import { dealFaults, type FaultName } from "./faults.ts";
import { type Fleet, fleetOf } from "./fleet.ts";
import { awaitCouriers, fetchHistories, replayFailures } from "./histories.ts";
import { isOnce, type Ledger, startLedger } from "./ledger.ts";
import { modelOf } from "./scenarios.ts";
import { converse, type Witness, witnessOfSubAgent } from "./user.ts";
import { copyWithoutMark } from "./without-mark.ts";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));
const WORKERS = 3;

export interface ChaosOptions {
  seed: number;
  conversations: number;
  faults: readonly FaultName[];
  rounds: number;
  /** A run that is not over by then has failed. */
  limitMs: number;
  withoutMark?: boolean;
  say?: (line: string) => void;
}

/** What users and faults act on. */
export interface Arena {
  seed: number;
  address: string;
  ledger: Ledger;
  audit: { audit: string; keys: string };
  fleet: Fleet;
  /** Two, which share nothing, as if in two processes. */
  clients: Client[];
  signal: AbortSignal;
  restartServer(): Promise<void>;
  /** Fails the run if work that nobody is waiting for fails. */
  watch(work: Promise<unknown>): Promise<unknown>;
  count(what: string, times?: number): void;
  say(line: string): void;
}

export async function runChaos(options: ChaosOptions) {
  const [breaches, figures] = [[] as string[], {} as Record<string, number>];
  const cleanUps: (() => unknown)[] = [];
  const stop = new AbortController();
  setMaxListeners(0, stop.signal);
  const stopped = once(stop.signal, "abort").then(() => []);
  const timer = setTimeout(() => stop.abort(new Error(`It took over ${options.limitMs / 1000} s.`)), options.limitMs);
  try {
    const arena = await openArena(options, { stop, figures, breaches, cleanUps });
    const playing = play(arena, options);
    arena.watch(playing);
    const witnesses = await Promise.race([playing.catch(() => stopped), stopped]);
    if (stop.signal.aborted) breaches.push(`the run did not finish: ${inspect(stop.signal.reason)}`);
    stop.abort();
    // With the workers gone, the ledger is final.
    await arena.fleet.close();

    const workflowIds = Array.from({ length: options.conversations }, (_, index) => `agent/c${index}`);
    const histories = await fetchHistories(arena.address, workflowIds);
    const trail = await openAudit(arena.audit);
    const [records, verdict] = await Promise.all([trail.list(), trail.verify()]).finally(trail.close);
    breaches.push(...verdict.problems.map(({ chain, problem }) => `the audit trail verifies: ${chain}: ${problem}`));
    arena.count("audit records", records.length);
    arena.count("audit records that two chains hold", verdict.records - records.length);
    for (const witness of witnesses) {
      const evidence = evidenceOf(witness, histories.get(witness.workflowId)!, { ledger: arena.ledger, records });
      countFigures(arena, evidence);
      for (const [promise, check] of Object.entries(CHECKS)) {
        for (const breach of check(evidence)) breaches.push(`${promise}: ${evidence.workflowId}: ${breach}`);
      }
    }
    const failures = await replayFailures(histories, join(ROOT, "dist/workflows/bundle.js"));
    breaches.push(...failures.map((failure) => `every history replays: ${failure}`));
    return { breaches, figures, histories };
  } finally {
    clearTimeout(timer);
    stop.abort();
    for (const cleanUp of cleanUps.reverse()) await cleanUp();
  }
}

async function play(arena: Arena, { conversations, faults, rounds }: ChaosOptions): Promise<Witness[]> {
  await Promise.all(Array.from({ length: Math.min(WORKERS, faults.length) }, arena.fleet.add));
  let isOver = false;
  const users = Promise.all(Array.from({ length: conversations }, (_, index) => converse(arena, index, () => isOver)));
  arena.watch(users);
  await dealFaults(arena, faults, rounds);
  isOver = true;
  const witnesses = await users;
  const histories = await fetchHistories(
    arena.address,
    witnesses.map(({ workflowId }) => workflowId),
  );
  const subAgents = [...histories.keys()].filter((workflowId) => workflowId.includes("/sub-"));
  for (const workflowId of subAgents) witnesses.push(await witnessOfSubAgent(arena, workflowId));
  await awaitCouriers(arena.address, [...histories.keys(), ...(await fetchHistories(arena.address, subAgents)).keys()]);
  return witnesses;
}

async function openArena(
  { seed, withoutMark, say = () => {} }: ChaosOptions,
  run: { stop: AbortController; figures: Record<string, number>; breaches: string[]; cleanUps: (() => unknown)[] },
): Promise<Arena> {
  const { stop, figures, breaches, cleanUps } = run;
  const count = (what: string, times = 1) => {
    figures[what] = (figures[what] ?? 0) + times;
  };
  const root = withoutMark ? await mkdtemp(join(tmpdir(), "outlast-chaos-")) : ROOT;
  if (withoutMark) {
    cleanUps.push(() => rm(root, { recursive: true, force: true }));
    await copyWithoutMark(ROOT, root);
  }
  const server = await startDevServer();
  let restarting = Promise.resolve();
  cleanUps.push(() => restarting.catch(() => {}).then(server.stop));
  const mock = await startMockModel(modelOf(count), { record: false });
  cleanUps.push(mock.close, () =>
    breaches.push(...mock.refusals.map(({ message }) => `the model refused: ${message}`)),
  );
  const ledger = await startLedger();
  cleanUps.push(ledger.close);
  const { address } = server;
  const env = { ...mock.env, AWS_EC2_METADATA_DISABLED: "true", TEMPORAL_ADDRESS: address, LEDGER_URL: ledger.url };
  const audit = { audit: await mkdtemp(join(tmpdir(), "outlast-chaos-audit-")), keys: newKey("chaos") };
  cleanUps.push(() => rm(audit.audit, { recursive: true, force: true }));
  const own = { OUTLAST_TASK_QUEUE: "chaos", OUTLAST_AUDIT: audit.audit, OUTLAST_KEYS: audit.keys };
  const fleet = fleetOf(root, { ...env, ...own }, (what) => stop.abort(new Error(what)));
  cleanUps.push(fleet.close);
  const clients = await Promise.all([1, 2].map(() => connect({ address, taskQueue: "chaos", namespace: "default" })));
  cleanUps.push(...clients.map((client) => client.close));
  const restartServer = () => {
    restarting = restarting.then(server.restart);
    return restarting;
  };
  const watch = (work: Promise<unknown>) => work.catch((error) => stop.abort(error));
  return { seed, address, ledger, audit, fleet, clients, signal: stop.signal, restartServer, watch, count, say };
}

function countFigures({ count }: Arena, { messages, calls, histories, transcript }: Evidence): void {
  count(messages.length > 0 ? "conversations" : "sub-agents");
  count("calls that went on in the background", transcript.filter(({ type }) => type === "call_backgrounded").length);
  count("messages", messages.length);
  count("rollovers", histories.length - 1);
  count("events", transcript.length);
  count("requests", transcript.filter(({ type }) => type === "request_opened").length);
  count("late successes", transcript.filter(({ type }) => type === "call_resolved").length);
  count("calls", calls.length);
  for (const { ends, effects } of calls.filter(({ tool }) => isOnce(tool))) {
    count("once calls");
    count(`once calls: ${ends[0]?.status}, ${effects.length > 0 ? "ran" : "did not run"}`);
  }
}
