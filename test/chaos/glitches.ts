import { setTimeout as delay } from "node:timers/promises";
import type { Arena } from "./arena.ts";
import type { Network } from "./network.ts";
import { type Random, randomOf } from "./random.ts";
import { LINKS } from "./services.ts";

const LANES = 7;
/** How long a glitch waits for its network to be used. */
const WAIT_MS = 1000;

const ON_NETWORKS: Record<string, (network: Network, random: Random) => unknown> = {
  "dropped connections": (network) => network.drop(),
  "lost replies": (network, random) => network.loseReplies(50 + random.below(250)),
  "short cut": (network, random) => network.cut(50 + random.below(450)),
  "stalled network": (network, random) => network.stall(100 + random.below(900)),
};
const PAUSE = "short SIGSTOP";
const WORKER = "a worker to Temporal";

export const GLITCHES = [...Object.keys(ON_NETWORKS), PAUSE];

/** Deals faults that last under a second and start no process, so that a run can have many, until `work` ends. */
export async function dealGlitchesDuring(arena: Arena, work: Promise<unknown>): Promise<void> {
  let isOver = false;
  void Promise.allSettled([work]).then(() => {
    isOver = true;
  });
  async function lane(_: unknown, index: number): Promise<void> {
    const random = randomOf(arena.seed, `glitches ${index}`);
    while (!isOver) await deal(arena, random);
  }
  await Promise.all([work, ...Array.from({ length: LANES }, lane)]);
}

async function deal(arena: Arena, random: Random): Promise<void> {
  await delay(100 + random.below(1000), undefined, { signal: arena.signal });
  const [name, worker] = [random.pick(GLITCHES), random.pick(arena.fleet.free())];
  const link = name === PAUSE ? WORKER : random.pick([WORKER, ...LINKS] as const);
  const network = link === WORKER ? worker?.network : arena.services.networks[link];
  if (!(await network?.carries(WAIT_MS)) || !arena.strikes(name, link)) return;
  if (name === PAUSE) return worker.pause(100 + random.below(900));
  arena.count(`short faults on the network from ${link}`);
  await ON_NETWORKS[name]!(network!, random);
}
