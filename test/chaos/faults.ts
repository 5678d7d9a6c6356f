import { setTimeout as delay } from "node:timers/promises";
import type { Worker } from "./fleet.ts";
import { isOnce, type Point } from "./ledger.ts";
import { type Random, randomOf } from "./random.ts";
import type { Arena } from "./run.ts";

type Fault = (arena: Arena, random: Random) => Promise<void>;
type Blow = (worker: Worker, arena: Arena) => Promise<void>;

/** Faults overlap, but one of the three workers is always left. */
const LANES = 2;

const kill: Blow = async (worker, { fleet }) => {
  worker.process.kill("SIGKILL");
  await worker.exited;
  await fleet.add();
};

const terminate: Blow = async (worker, arena) => {
  worker.process.kill("SIGTERM");
  const isStuck = await Promise.race([worker.exited.then(() => false), delay(30_000, true, { ref: false })]);
  if (isStuck) arena.count("workers killed 30 s after SIGTERM");
  await kill(worker, arena);
};

const freeze =
  (ms: number): Blow =>
  async (worker) => {
    worker.process.kill("SIGSTOP");
    await delay(ms);
    worker.process.kill("SIGCONT");
    worker.taken = false;
  };

/** The tools' heartbeat timeout is 3 s. That of a model call, and the timeout of a workflow task, is 10 s. */
export const FAULTS = {
  "kill -9": anyTime(kill),
  "kill -9 before the mark": at("before the mark", kill),
  "kill -9 after the mark": at("after the mark", kill),
  "kill -9 after the effect": at("after the effect", kill),
  "SIGSTOP for 12 s": anyTime(freeze(12_000)),
  "SIGSTOP before the mark": at("before the mark", freeze(5000)),
  "SIGSTOP after the mark": at("after the mark", freeze(5000)),
  "SIGSTOP after the effect": at("after the effect", freeze(5000)),
  SIGTERM: anyTime(terminate),
  "SIGTERM after the effect": at("after the effect", terminate),
  "server restart": (arena) => arena.restartServer(),
} satisfies Record<string, Fault>;

export type FaultName = keyof typeof FAULTS;

/** Deals each fault once a round, in the seed's order. */
export async function dealFaults(arena: Arena, names: readonly FaultName[], rounds: number): Promise<void> {
  const dealer = randomOf(arena.seed, "faults");
  const deck = Array.from({ length: rounds }, () => dealer.shuffle(names)).flat();
  const cards = deck.entries();
  const lane = async () => {
    for (const [index, name] of cards) {
      const random = randomOf(arena.seed, `fault ${index}`);
      await delay(500 + random.below(3000), undefined, { signal: arena.signal });
      await FAULTS[name](arena, random);
      arena.count(`fault: ${name}`);
      arena.say(`${index + 1} of ${deck.length}: ${name}`);
    }
  };
  await Promise.all(Array.from({ length: LANES }, lane));
}

function anyTime(blow: Blow): Fault {
  return (arena, random) => {
    const worker = random.pick(arena.fleet.free());
    worker.taken = true;
    return blow(worker, arena);
  };
}

/** Chance alone would seldom hit the few milliseconds that matter, so this waits for a `once` call to get there. */
function at(point: Point, blow: Blow): Fault {
  return (arena) =>
    new Promise((resolve, reject) => {
      arena.ledger.traps.add((report) => {
        const worker = arena.fleet.free().find(({ process }) => process.pid === report.pid);
        if (!worker || report.point !== point || !isOnce(report.tool)) return undefined;
        worker.taken = true;
        blow(worker, arena).then(resolve, reject);
        return delay(1000);
      });
    });
}
