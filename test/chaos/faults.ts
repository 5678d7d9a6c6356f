import { setTimeout as delay } from "node:timers/promises";
import type { Arena } from "./arena.ts";
import { type Blow, cutOff, freeze, kill, terminate, withstand } from "./blows.ts";
import type { WorkerKind } from "./fleet.ts";
import { type Bug, isOnce, isWorkersCode, type Point, type Report } from "./ledger.ts";
import { type Random, randomOf } from "./random.ts";
import type { Outage } from "./services.ts";

/** `strike` is told, with its victim, at the instant of the blow. */
type Fault = (arena: Arena, turn: { random: Random; strike(victim: string): void }) => Promise<void>;

/** This many faults of each table overlap, so one of the three workers is always left. */
const LANES = 2;

/** Longer than the six attempts that a model call makes before it starts to wait for the outage to end. */
const MODEL_OUTAGE_MS = 40_000;

/** The tools' heartbeat timeout is 3 s. That of a model call, and the timeout of a workflow task, is 10 s. */
const ON_WORKERS = {
  "kill -9": anyTime(kill),
  "kill -9 before the mark": at("before the mark", kill),
  "kill -9 after the mark": at("after the mark", kill),
  "kill -9 after the effect": at("after the effect", kill),
  "kill -9 in an inline call": at("after the effect", kill, { only: "look_inline" }),
  "SIGSTOP for 12 s": anyTime(freeze(12_000)),
  "SIGSTOP before the mark": at("before the mark", freeze(5000)),
  "SIGSTOP after the mark": at("after the mark", freeze(5000)),
  "SIGSTOP after the effect": at("after the effect", freeze(5000)),
  SIGTERM: anyTime(terminate),
  "SIGTERM after the effect": at("after the effect", terminate, { kind: "library" }),
  "network cut for 20 s": anyTime(cutOff(20_000)),
  "network cut before the mark": at("before the mark", cutOff(8000)),
  "network cut after the mark": at("after the mark", cutOff(8000)),
  "network cut after the effect": at("after the effect", cutOff(20_000)),
  "a tool's stray rejection": bug("rejection", "left a rejected promise unhandled"),
  "a tool's throw from a timer": bug("exception", "threw an exception that nothing caught"),
  "a tool that blocks for 15 s": bug("block", "blocked the event loop"),
} satisfies Record<string, Fault>;

const ON_SERVERS = {
  "restart of Temporal": outage("Temporal"),
  "restart of Temporal's Postgres": outage("Temporal's Postgres"),
  "restart of the audit's Postgres": outage("the audit's Postgres"),
  "restart of Valkey": outage("Valkey"),
  "SIGSTOP of Valkey": outage("Valkey, frozen"),
  "restart of S3": outage("S3"),
  "restart of the MCP server": outage("the MCP server"),
  "restart of the gateway": outage("the gateway"),
} satisfies Record<string, Fault>;

/** These last long, or wait long for their call, so they would hold up the faults behind them. */
const SLOW = {
  "outage of the model": modelOutage,
  "restart of the MCP server after the effect": outage("the MCP server", { after: "pay_mcp" }),
  "kill -9 of a foreign worker after the effect": at("after the effect", kill, { among: "foreignFleet" }),
  "kill -9 of a tool's own worker after the effect": at("after the effect", kill, { among: "toolFleet" }),
} satisfies Record<string, Fault>;

const FAULTS = { ...ON_WORKERS, ...ON_SERVERS, ...SLOW };

export type FaultName = keyof typeof FAULTS;

/** Every fault, and once more some that strike near an effect or its record. */
export function roundOf({ hasPostgres }: { hasPostgres: boolean }): FaultName[] {
  return [
    ...(Object.keys(FAULTS) as FaultName[]).filter((name) => hasPostgres || name !== "restart of Temporal's Postgres"),
    "kill -9 after the effect",
    "SIGSTOP before the mark",
    "SIGSTOP after the mark",
    "SIGSTOP after the effect",
    "restart of the audit's Postgres",
    "restart of the gateway",
  ];
}

/** Deals the faults in the seed's order. The servers' are spread out, since the workers' take longer. */
export async function dealFaults(
  arena: Arena,
  { faults, rounds, onProgress }: { faults: readonly FaultName[]; rounds: number; onProgress(): void },
): Promise<void> {
  const dealer = randomOf(arena.seed, "faults");
  const deck = Array.from({ length: rounds }, () => dealer.shuffle(faults)).flat();
  let dealt = 0;
  async function lane(cards: Iterable<[number, FaultName]>): Promise<void> {
    for (const [index, name] of cards) {
      const random = randomOf(arena.seed, `fault ${index}`);
      const longestGapMs = arena.isFull && !(name in ON_WORKERS) ? 20_000 : 2000;
      await delay(300 + random.below(longestGapMs), undefined, { signal: arena.signal });
      while (!arena.isBusy()) await delay(100, undefined, { signal: arena.signal });
      await FAULTS[name](arena, { random, strike: (victim) => void arena.strikes(name, victim) });
      arena.say(`${++dealt} of ${deck.length}: ${name}`);
      onProgress();
    }
  }
  const lanes = [ON_WORKERS, ON_SERVERS, SLOW].flatMap((table) => {
    const cards = [...deck.entries()].filter(([, name]) => name in table).values();
    return Array.from({ length: LANES }, () => lane(cards));
  });
  await Promise.all(lanes);
}

function anyTime(blow: Blow): Fault {
  return (arena, { random, strike }) => {
    const worker = random.pick(arena.fleet.free());
    worker.taken = true;
    strike(`worker ${worker.process.pid}`);
    return blow(worker, arena.fleet, arena);
  };
}

/** Strikes the worker of a `once` call, or of a call to `only` that tool. */
function at(
  point: Point,
  blow: Blow,
  {
    among = "fleet",
    only,
    kind,
  }: { among?: "fleet" | "toolFleet" | "foreignFleet"; only?: string; kind?: WorkerKind } = {},
): Fault {
  return (arena, { strike }) =>
    lieInWait(arena, point, ({ pid, tool, op }) => {
      const worker = arena[among].free().find(({ process }) => process.pid === pid);
      if (!worker || (kind && worker.kind !== kind) || !(only ? tool === only : isOnce(tool))) return undefined;
      worker.taken = true;
      strike(`worker ${pid}, in ${tool} ${op}`);
      return blow(worker, arena[among], arena);
    });
}

/** Gives a `once` tool a bug just after its effect, under `outlast worker`, which must log that tool's name. */
function bug(name: Bug, logged: string): Fault {
  return (arena, { strike }) =>
    new Promise((resolve, reject) => {
      arena.ledger.traps.add(({ point, pid, tool, op }) => {
        const worker = arena.fleet.free().find(({ process, kind }) => process.pid === pid && kind === "cli");
        if (!worker || point !== "after the effect" || !isOnce(tool) || !isWorkersCode(tool)) return undefined;
        worker.taken = true;
        strike(`worker ${pid}, in ${tool} ${op}`);
        const blow = withstand(`The tool ${tool} ${logged}`, { exits: name === "exception" });
        blow(worker, arena.fleet, arena).then(resolve, reject);
        return Promise.resolve(name);
      });
    });
}

async function modelOutage({ modelFaults, signal }: Arena, { random, strike }: Parameters<Fault>[1]): Promise<void> {
  const fault = random.pick(["unavailable", "internal", "throttle", "drop"] as const);
  strike(fault);
  modelFaults.push(fault);
  await delay(MODEL_OUTAGE_MS, undefined, { signal });
  modelFaults.shift();
}

function outage(name: Outage, { after }: { after?: string } = {}): Fault {
  return (arena, { random, strike }) => {
    const begin = (moment: string) => {
      const ms = 1000 + random.below(2000);
      strike(`for ${ms} ms, ${moment}`);
      return arena.services.outages[name]!(ms);
    };
    if (!after) return begin("at any time");
    return lieInWait(arena, "after the effect", ({ tool, op }) => (tool === after ? begin(`in ${op}`) : undefined));
  };
}

/** Chance alone would seldom hit the few milliseconds that matter, so this holds a call there while the blow falls. */
function lieInWait(arena: Arena, point: Point, spring: (report: Report) => Promise<void> | undefined): Promise<void> {
  return new Promise((resolve, reject) => {
    arena.ledger.traps.add((report) => {
      const blow = report.point === point ? spring(report) : undefined;
      blow?.then(resolve, reject);
      return blow && delay(1000);
    });
  });
}
