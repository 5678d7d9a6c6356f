import { once, setMaxListeners } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { inspect } from "node:util";
import { type AuditRecord, openAudit } from "outlast/client";
import { type Arena, type ArenaOptions, openArena, type Run } from "./arena.ts";
import { abortsIn, breachesIn, repeatsIn } from "./checks.ts";
import { settleClaims } from "./claims.ts";
import { Crowd } from "./crowd.ts";
import { evidenceOf } from "./evidence.ts";
import { dealFaults, type FaultName } from "./faults.ts";
import { countFigures } from "./figures.ts";
import { dealGlitchesDuring } from "./glitches.ts";
import { Histories } from "./histories.ts";
import { Operator } from "./operator.ts";
import { ROOT } from "./packages.ts";
import { saveRemains } from "./remains.ts";
import { runScheduleDuring } from "./schedule.ts";
import { startLastRelease, upgrade } from "./upgrade.ts";

/** How long users talk to the last release alone. */
const BEFORE_UPGRADE_MS = 4000;

export interface ChaosOptions extends ArenaOptions {
  /** There are at least this many. Default: one for each scenario. */
  conversations?: number;
  /** How many of them go on at once. Default: all. */
  users?: number;
  /** Each round deals these once. */
  faults: readonly FaultName[];
  rounds: number;
  /** A run has failed if for this long no fault and no conversation comes to its end. */
  patienceMs: number;
}

/** After a breach, `folder` holds what it takes to find the cause. Otherwise it is gone. */
export async function runChaos(options: ChaosOptions): Promise<Pick<Run, "breaches" | "figures" | "folder">> {
  const folder = await mkdtemp(join(tmpdir(), "outlast-chaos-"));
  const run: Run = { folder, stop: new AbortController(), figures: {}, breaches: [], cleanUps: [] };
  setMaxListeners(0, run.stop.signal);
  try {
    await playAndCheck(await openArena(options, run), options, run);
  } catch (error) {
    run.breaches.push(`the run failed: ${inspect(error)}`);
  } finally {
    run.stop.abort();
    for (const cleanUp of run.cleanUps.reverse()) await cleanUp();
    if (run.breaches.length === 0) await rm(folder, { recursive: true, force: true });
  }
  return run;
}

async function playAndCheck(arena: Arena, options: ChaosOptions, { stop, breaches, folder }: Run): Promise<void> {
  const histories = new Histories(arena, join(ROOT, "dist/workflows/bundle.js"));
  const stalled = `Nothing ended for ${options.patienceMs / 1000} s.`;
  const patience = setTimeout(() => stop.abort(new Error(stalled)), options.patienceMs);
  const { conversations: size = arena.scenarios.length, users: seats = size } = options;
  const crowd = new Crowd(arena, {
    size,
    seats,
    histories,
    onProgress: () => patience.refresh(),
  });
  const operator = new Operator(arena);
  const playing = (arena.isFull ? playFull : playSmall)(arena, { crowd, operator }, options).then(async () => {
    arena.say("settling what is still unknown");
    breaches.push(...(await settleClaims(arena, operator, histories)));
  });
  await Promise.race([arena.watch(playing), once(stop.signal, "abort")]);
  clearTimeout(patience);
  const unfinished = crowd.witnesses.filter(({ isWhole }) => !isWhole).map(({ workflowId }) => workflowId);
  if (stop.signal.aborted) breaches.push(`the run did not finish [${unfinished}]: ${inspect(stop.signal.reason)}`);
  arena.say("checking");
  stop.abort();
  // With the workers gone, the ledger is final.
  await Promise.all([arena.fleet.close(), arena.toolFleet.close(), arena.foreignFleet.close()]);

  breaches.push(...repeatsIn(arena.ledger), ...abortsIn(arena.ledger));

  // A run that was cut short may have left a store down, and what it did gather is still worth having.
  const unread = (error: unknown) => void breaches.push(`the stores can be read: ${inspect(error)}`);
  const records = await readTrail(arena, breaches).catch(unread);
  await arena.services.survey().catch(unread);
  for (const witness of crowd.witnesses.filter(({ isWhole }) => isWhole && records)) {
    const evidence = evidenceOf(witness, histories.all.get(witness.workflowId)!, {
      arena,
      records: records!,
      settlements: operator.settlements,
    });
    await countFigures(arena, evidence);
    breaches.push(...breachesIn(evidence));
  }
  for await (const breach of histories.breaches()) breaches.push(breach);
  breaches.push(...(await histories.replayFailures()).map((failure) => `every history replays: ${failure}`));
  if (breaches.length === 0) return;
  await Promise.all(unfinished.map((workflowId) => histories.glance(workflowId)));
  await saveRemains(folder, { histories, witnesses: crowd.witnesses, ledger: arena.ledger, records, breaches });
}

interface People {
  crowd: Crowd;
  operator: Operator;
}

async function playSmall(arena: Arena, { crowd, operator }: People, options: ChaosOptions): Promise<void> {
  // A run with a single fault needs a single worker.
  await Promise.all(Array.from({ length: Math.min(options.faults.length || 1, 3) }, () => arena.fleet.add("library")));
  const dealing = dealFaults(arena, { ...options, onProgress: crowd.onProgress }).then(() => crowd.dismiss());
  await operator.workDuring(Promise.all([crowd.talk(), dealing]));
}

async function playFull(arena: Arena, { crowd, operator }: People, options: ChaosOptions): Promise<void> {
  const { lastRelease, fleet, toolFleet, foreignFleet } = arena;
  await Promise.all([
    foreignFleet.add("foreign"),
    lastRelease
      ? startLastRelease(lastRelease)
      : Promise.all([fleet.add("library"), fleet.add("cli"), toolFleet.add("library")]),
  ]);
  arena.say("the servers and workers are up");
  crowd.onProgress();
  const upgraded = lastRelease && delay(BEFORE_UPGRADE_MS).then(() => upgrade(arena, lastRelease));
  const allUp = Promise.resolve(upgraded).then(() => Promise.all([fleet.add("cli"), arena.startGateway()]));
  const talking = arena.watch(crowd.talk(allUp));
  await allUp;
  arena.say("the faults begin");
  crowd.onProgress();
  const faults = dealFaults(arena, { ...options, onProgress: crowd.onProgress });
  const dealing = dealGlitchesDuring(arena, faults).then(() => crowd.dismiss());
  await operator.workDuring(Promise.all([talking, runScheduleDuring(arena, crowd, dealing)]));
}

async function readTrail({ services, keys, count }: Arena, breaches: string[]): Promise<AuditRecord[]> {
  const trail = await openAudit({ audit: services.audit, keys });
  const [records, verdict] = await Promise.all([trail.list(), trail.verify()]).finally(trail.close);
  breaches.push(...verdict.problems.map(({ chain, problem }) => `the audit trail verifies: ${chain}: ${problem}`));
  count("audit records", records.length);
  count("audit records that two chains hold", verdict.records - records.length);
  return records;
}
