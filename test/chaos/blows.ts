import type { Arena } from "./arena.ts";
import { exitOf, type Fleet, stop, type Worker } from "./fleet.ts";

/** What a fault does to a worker. It resolves once that worker, or another in its place, is free again. */
export type Blow = (worker: Worker, fleet: Fleet, arena: Arena) => Promise<void>;

export const kill: Blow = async (worker, fleet) => {
  worker.process.kill("SIGKILL");
  await worker.exited;
  await fleet.add(worker.kind);
};

export const terminate: Blow = async (worker, fleet, arena) => {
  if (!(await stop(worker))) arena.count("workers killed 45 s after SIGTERM");
  await fleet.add(worker.kind);
};

export const freeze =
  (ms: number): Blow =>
  async (worker) => {
    await worker.pause(ms);
    worker.taken = false;
  };

export const cutOff =
  (ms: number): Blow =>
  async (worker) => {
    await worker.network!.cut(ms);
    worker.taken = false;
  };

/** The worker must log this about a tool's bug, and then go on or exit with code 1. */
export const withstand =
  (logged: string, { exits }: { exits: boolean }): Blow =>
  async (worker, fleet, arena) => {
    const breach = (what: string) => arena.breach(`a tool's bug is contained: worker ${worker.process.pid} ${what}`);
    const hasLogged = await Promise.race([worker.logs(logged).then(() => true), exitOf(worker).then(() => false)]);
    if (!hasLogged) breach(`never logged "${logged}"`);
    if (hasLogged && !exits) {
      worker.taken = false;
      return;
    }
    const code = await exitOf(worker);
    if (exits && code !== 1) breach(`had the exit code ${code} after an uncaught exception`);
    await kill(worker, fleet, arena);
  };
