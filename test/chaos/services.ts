import { join } from "node:path";
import { startDevServer } from "outlast/testing";
import type { Network } from "./network.ts";

export type Outage =
  | "Temporal"
  | "Temporal's Postgres"
  | "the audit's Postgres"
  | "Valkey"
  | "Valkey, frozen"
  | "S3"
  | "the MCP server"
  | "the gateway";

/** The networks of a full run, besides each worker's own to Temporal. */
export const LINKS = [
  "clients to Temporal",
  "users to the gateway",
  "workers to the model",
  "workers to the MCP server",
  "workers to the audit's Postgres",
  "everyone to S3",
  "everyone to Valkey",
] as const;

export interface Services {
  address: string;
  /** What clients and workers share. */
  settings: { storage?: string; redisUrl?: string };
  audit: string;
  /** What else a worker needs in its environment. */
  env: Record<string, string>;
  /** Each takes a server away for about that long, and resolves once it is back. */
  outages: { [name in Outage]?: (ms: number) => Promise<void> };
  networks: { [link in (typeof LINKS)[number]]?: Network };
  /** Starts `outlast serve` from this package, with the workers' environment. */
  startGateway?(root: string, env: NodeJS.ProcessEnv): Promise<void>;
  /** Counts what is in the stores, at the end. */
  survey(): Promise<void>;
}

export interface Site {
  /** For files that last as long as the run. */
  folder: string;
  ledgerUrl: string;
  modelUrl: string;
  defer(cleanUp: () => unknown): void;
  count(what: string, times?: number): void;
}

/** The development server and a folder for the audit trail, with no storage, Redis or MCP. */
export async function startLocalServices(site: Site): Promise<Services> {
  return {
    ...(await onSqlite(site)),
    settings: {},
    audit: join(site.folder, "audit"),
    env: {},
    networks: {},
    async survey() {},
  };
}

export async function onSqlite(site: Site) {
  const server = await startDevServer();
  const inTurn = oneAtATime(site, server.stop);
  return { address: server.address, outages: { Temporal: inTurn(server.restart) } };
}

/** Makes one server's outages, and at last its `stop`, wait for each other. */
export function oneAtATime({ defer }: Site, stop: () => Promise<void>) {
  let last = Promise.resolve();
  defer(() => last.catch(() => {}).then(stop));
  return (outage: (ms: number) => Promise<void>) => (ms: number) => {
    last = last.then(() => outage(ms));
    return last;
  };
}
