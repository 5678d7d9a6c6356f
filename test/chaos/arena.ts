import { appendFileSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { Connection, Client as Temporal } from "@temporalio/client";
import { type Client, connect } from "outlast/client";
import { type MockFault, startMockModel } from "outlast/testing";
import { newKey } from "../../encryption/keys.ts";
import { type Fleet, fleetOf } from "./fleet.ts";
import { type Ledger, startLedger } from "./ledger.ts";
import { type Scenario, scenariosFor } from "./scenarios.ts";
import { modelOf } from "./script.ts";
import { type Services, startLocalServices } from "./services.ts";
import { copyWithout, type Safeguard } from "./without.ts";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
/** This many calls in a row, of whichever conversations, have the same key. */
const KEY_SHARERS = 4;

export interface ArenaOptions {
  seed: number;
  /** Every store on a server, with Temporal on one of these. Without it: the development server and a folder. */
  database?: "postgres" | "sqlite";
  /** Default: all that the servers allow. */
  scenarios?: Scenario[];
  without?: Safeguard[];
  say?: (line: string) => void;
}

/** What a run keeps, whatever becomes of it. */
export interface Run {
  folder: string;
  stop: AbortController;
  figures: Record<string, number>;
  breaches: string[];
  cleanUps: (() => unknown)[];
}

/** What users and faults act on. */
export interface Arena {
  seed: number;
  services: Services;
  ledger: Ledger;
  keys: string;
  scenarios: Scenario[];
  sharedKey(): string;
  /** The messages that a user is about to send again. Settling their calls would let the resend repeat them. */
  resending: Set<string>;
  /** One for each outage of the model that is going on. */
  modelFaults: MockFault[];
  fleet: Fleet;
  /** Serves the one tool that has a task queue of its own. */
  toolFleet: Fleet;
  /** Two, which share nothing, as if in two processes. */
  clients: Client[];
  temporal: Temporal;
  signal: AbortSignal;
  /** Fails the run if work that nobody is waiting for fails. */
  watch(work: Promise<unknown>): Promise<unknown>;
  count(what: string, times?: number): void;
  breach(what: string): void;
  /** Adds a line to the timeline. */
  note(line: string): void;
  /** The same, and shows it. */
  say(line: string): void;
}

export async function openArena(options: ArenaOptions, run: Run): Promise<Arena> {
  const { seed, database, without = [], scenarios = scenariosFor({ hasServers: database !== undefined }) } = options;
  const { folder, stop, figures, breaches, cleanUps } = run;
  const count = (what: string, times = 1) => {
    figures[what] = (figures[what] ?? 0) + times;
  };
  const note = (line: string) => {
    if (!stop.signal.aborted) appendFileSync(join(folder, "timeline.log"), `${new Date().toISOString()} ${line}\n`);
  };
  const say = (line: string) => {
    note(line);
    options.say?.(line);
  };
  const root = without.length > 0 ? await mkdtemp(join(tmpdir(), "outlast-chaos-")) : ROOT;
  if (root !== ROOT) {
    cleanUps.push(() => rm(root, { recursive: true, force: true }));
    await copyWithout(without, ROOT, root);
  }
  const modelFaults: MockFault[] = [];
  const mock = await startMockModel(modelOf(count, modelFaults), { record: false });
  cleanUps.push(mock.close, () =>
    breaches.push(...mock.refusals.map(({ message }) => `the model refused: ${message}`)),
  );
  const ledger = await startLedger();
  cleanUps.push(ledger.close);
  const site = { folder, ledgerUrl: ledger.url, count, defer: (cleanUp: () => unknown) => cleanUps.push(cleanUp) };
  // The small run is spared the cost of loading the stores' drivers.
  const services = await (database
    ? (await import("./servers.ts")).startAllServices(site, { sqlite: database === "sqlite" })
    : startLocalServices(site));

  const { address, settings } = services;
  const keys = newKey("chaos");
  const env = {
    ...mock.env,
    ...services.env,
    AWS_EC2_METADATA_DISABLED: "true",
    LEDGER_URL: ledger.url,
    TEMPORAL_ADDRESS: address,
    OUTLAST_TASK_QUEUE: "chaos",
    OUTLAST_STORAGE: settings.storage,
    OUTLAST_REDIS_URL: settings.redisUrl,
    OUTLAST_AUDIT: services.audit,
    OUTLAST_KEYS: keys,
    // `outlast worker` then prints the class of an error that stops it.
    OUTLAST_DEBUG: "1",
    // With no mark, the next attempt waits for the dead one's claim until the tool's timeout has passed.
    TOOL_TIMEOUT: without.includes("mark") ? "2s" : undefined,
  };
  const home = {
    root,
    folder,
    hasNetworks: database !== undefined,
    onSurprise: (what: string) => stop.abort(new Error(what)),
  };
  const [fleet, toolFleet] = [fleetOf(env, home), fleetOf({ ...env, OUTLAST_TOOL_QUEUE: "payments" }, home)];
  cleanUps.push(fleet.close, toolFleet.close);
  const clients = await Promise.all([1, 2].map(() => connect({ address, taskQueue: "chaos", ...settings, env: {} })));
  const temporal = new Temporal({ connection: await Connection.connect({ address }) });
  cleanUps.push(...clients.map((client) => client.close), () => temporal.connection.close());
  const watch = (work: Promise<unknown>) => work.catch((error) => stop.abort(error));
  const { signal } = stop;
  let keyedCalls = 0;
  const sharedKey = () => `order${Math.floor(keyedCalls++ / KEY_SHARERS)}`;
  const play = { scenarios, sharedKey, resending: new Set<string>(), modelFaults };
  const breach = (what: string) => void breaches.push(what);
  return {
    seed,
    services,
    ledger,
    keys,
    ...play,
    fleet,
    toolFleet,
    clients,
    temporal,
    signal,
    watch,
    count,
    breach,
    note,
    say,
  };
}
