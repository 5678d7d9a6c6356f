import { join } from "node:path";
import { pathToFileURL } from "node:url";
import type { Client, ConnectOptions } from "outlast/client";
import type { Arena } from "./arena.ts";
import { type Fleet, stop } from "./fleet.ts";

export const UPGRADE = "upgrade of a worker";

/** The last release's workers and clients, on which the first conversations begin. */
export interface LastRelease {
  fleet: Fleet;
  toolFleet: Fleet;
  clients: Client[];
  /** Every process that has run it. */
  pids: number[];
  /** When its last worker had gone, in epoch milliseconds. */
  replacedAt?: number;
}

export async function connectLastRelease(root: string, options?: ConnectOptions): Promise<Client> {
  const { connect } = await import(pathToFileURL(join(root, "dist/client/index.js")).href);
  return connect(options);
}

export async function startLastRelease(release: LastRelease): Promise<void> {
  const { fleet, toolFleet } = release;
  await Promise.all([fleet.add("library"), fleet.add("cli"), toolFleet.add("library")]);
  release.pids = [...fleet.free(), ...toolFleet.free()].map(({ process }) => process.pid!);
}

/** Does as the deployment reference says: start a new worker, then stop an old one, and upgrade the clients last. */
export async function upgrade(arena: Arena, release: LastRelease): Promise<void> {
  const stopping: Promise<unknown>[] = [];
  async function replace(among: "fleet" | "toolFleet"): Promise<void> {
    for (const old of release[among].free()) {
      await arena[among].add(old.kind);
      old.taken = true;
      arena.strikes(UPGRADE, `worker ${old.process.pid}`);
      stopping.push(stop(old));
    }
  }
  await Promise.all([replace("fleet"), replace("toolFleet")]);
  await Promise.all(stopping);
  release.replacedAt = Date.now();
  arena.say("every worker is upgraded");
}

/** Whether workers of the last release still run. Users then keep to its clients and its features. */
export const isBeforeUpgrade = ({ lastRelease }: Arena) => lastRelease !== undefined && !lastRelease.replacedAt;
