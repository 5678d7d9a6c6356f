import { appendFileSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Connection, Client as Temporal } from "@temporalio/client";
import { type Client, connect, createDataConverter } from "outlast/client";
import { type MockFault, startMockModel } from "outlast/testing";
import { newKey } from "../../encryption/keys.ts";
import { type Fleet, fleetOf } from "./fleet.ts";
import { type Ledger, startLedger } from "./ledger.ts";
import { copyLastRelease, copyWithout, ROOT, type Safeguard } from "./packages.ts";
import { randomOf } from "./random.ts";
import { type Scenario, scenariosFor } from "./scenarios.ts";
import { modelOf } from "./script.ts";
import { type Services, startLocalServices } from "./services.ts";
import { connectLastRelease, type LastRelease } from "./upgrade.ts";

/** This many calls in a row, of whichever conversations, have the same key. */
const KEY_SHARERS = 4;

export interface ArenaOptions {
  seed: number;
  /** Makes it a full run, with every feature and server, and Temporal on one of these. A small run has only Temporal. */
  database?: "postgres" | "sqlite";
  /** Default: all that the servers allow. */
  scenarios?: Scenario[];
  encrypts?: boolean;
  /** The run begins on the last release. */
  upgrades?: boolean;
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
  isFull: boolean;
  encrypts: boolean;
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
  foreignFleet: Fleet;
  lastRelease: LastRelease | undefined;
  startGateway(): Promise<void>;
  /** Two, which share nothing, as if in two processes. */
  clients: Client[];
  /** The run's own way to Temporal, which no fault of a network strikes. */
  temporal: Temporal;
  signal: AbortSignal;
  /** Fails the run if work that nobody is waiting for fails. */
  watch(work: Promise<unknown>): Promise<unknown>;
  /** Notes that a user waits for an answer until this is settled. */
  inFlight<T>(answer: Promise<T>): Promise<T>;
  /** Whether a user waits for an answer. */
  isBusy(): boolean;
  /** Notes a fault as it begins. It is counted only if a user waits for an answer, and this says whether one does. */
  strikes(fault: string, victim: string): boolean;
  count(what: string, times?: number): void;
  breach(what: string): void;
  /** Adds a line to the timeline. */
  note(line: string): void;
  /** The same, and shows it. */
  say(line: string): void;
}

export async function openArena(options: ArenaOptions, run: Run): Promise<Arena> {
  const { seed, database, encrypts = false, without = [] } = options;
  const isFull = database !== undefined;
  const {
    scenarios = isFull ? randomOf(seed, "scenarios").shuffle(scenariosFor({ isFull })) : scenariosFor({ isFull }),
  } = options;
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
  const copyBy = async (fill: (copy: string) => Promise<void>) => {
    const copy = await mkdtemp(join(tmpdir(), "outlast-chaos-"));
    cleanUps.push(() => rm(copy, { recursive: true, force: true }));
    return fill(copy).then(() => copy);
  };
  const root = without.length > 0 ? await copyBy((copy) => copyWithout(without, copy)) : ROOT;
  const modelFaults: MockFault[] = [];
  const mock = await startMockModel(modelOf(count, modelFaults), { record: false });
  cleanUps.push(mock.close, () =>
    breaches.push(...mock.refusals.map(({ message }) => `the model refused: ${message}`)),
  );
  const ledger = await startLedger();
  cleanUps.push(ledger.close);
  const site = {
    folder,
    ledgerUrl: ledger.url,
    modelUrl: mock.url,
    count,
    defer: (cleanUp: () => unknown) => cleanUps.push(cleanUp),
  };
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
    OUTLAST_ENCRYPT: String(encrypts),
    // `outlast worker` then prints the class of an error that stops it.
    OUTLAST_DEBUG: "1",
    // With no mark, the next attempt waits for the dead one's claim until the tool's timeout has passed.
    TOOL_TIMEOUT: without.includes("mark") ? "2s" : isFull ? "30s" : undefined,
  };
  const onSurprise = (what: string) => stop.abort(new Error(what));
  const fleetsOf = (root: string, config: string, env: NodeJS.ProcessEnv) => {
    const home = { root, config, folder, hasNetworks: isFull, onSurprise };
    const toolEnv = { ...env, OUTLAST_TOOL_QUEUE: "payments" };
    const fleets = { fleet: fleetOf(env, home), toolFleet: fleetOf(toolEnv, home), foreignFleet: fleetOf(env, home) };
    cleanUps.push(...Object.values(fleets).map(({ close }) => close));
    return fleets;
  };
  const shared = { ...settings, keys, encrypt: encrypts };
  const clientsBy = async (open: typeof connect) => {
    const way = { address: services.networks["clients to Temporal"]?.url ?? address, taskQueue: "chaos" };
    const clients = await Promise.all([1, 2].map(() => open({ ...way, ...shared, env: {} })));
    cleanUps.push(...clients.map((client) => client.close));
    return clients;
  };
  async function openLastRelease(): Promise<LastRelease> {
    const old = await copyBy(copyLastRelease);
    const clients = await clientsBy((given) => connectLastRelease(old, given));
    return { ...fleetsOf(old, "agent.mjs", { ...env, IS_LAST_RELEASE: "1" }), clients, pids: [] };
  }
  const dataConverter = await createDataConverter(shared);
  const temporal = new Temporal({ connection: await Connection.connect({ address }), dataConverter });
  cleanUps.push(() => temporal.connection.close());

  let [keyedCalls, unanswered] = [0, 0];
  return {
    ...{ seed, isFull, encrypts, services, ledger, keys, scenarios, modelFaults, temporal, count, note, say },
    ...fleetsOf(root, isFull ? "everything.mjs" : "agent.mjs", env),
    clients: await clientsBy(connect),
    lastRelease: options.upgrades ? await openLastRelease() : undefined,
    startGateway: async () => services.startGateway?.(root, env),
    sharedKey: () => `order${Math.floor(keyedCalls++ / KEY_SHARERS)}`,
    resending: new Set(),
    signal: stop.signal,
    watch: (work) => work.catch((error) => stop.abort(error)),
    breach: (what) => void breaches.push(what),
    inFlight(answer) {
      unanswered++;
      return answer.finally(() => unanswered--);
    },
    isBusy: () => unanswered > 0,
    strikes(fault, victim) {
      note(`begins: ${fault}: ${victim}, with ${unanswered} messages unanswered`);
      if (unanswered > 0) count(`fault: ${fault}`);
      return unanswered > 0;
    },
  };
}
