import { mkdir, mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { z } from "zod";
import { checkOptions, optionsObject } from "../core/checks/options.ts";
import { ATTRIBUTES } from "../core/wire/search.ts";
import { runServer, type ServerProcess } from "./dev-server-process.ts";
import { claimPort, HOST, PortError } from "./ports.ts";
import { findProgram } from "./programs.ts";

export const DYNAMIC_CONFIG = {
  "frontend.enableServerVersionCheck": false,
  // With SQLite's write-ahead log, these two make a step about four times as quick; each alone gains little.
  "system.enableActivityEagerExecution": true,
  "history.transferProcessorMaxPollRPS": 1000,
  // Without it, Temporal ignores fairness keys, and one tenant's backlog holds up the others.
  "matching.enableFairness": true,
  // The server would keep some 300 metrics for each task queue that it has seen, and go through them all every second.
  "metrics.breakdownByTaskQueue": false,
  "metrics.breakdownByPartition": false,
  // By default a timer takes at least a second, which hides a short backoff.
  "history.timerProcessorMaxTimeShift": "50ms",
  // By default a run that has just closed is deleted only after each deletion before it, with pauses of 3 s and more.
  "history.transferProcessorEnsureCloseBeforeDelete": false,
};

/** Priority and fairness hold only within a partition. A kept data file may have tasks in the default four. */
const ONE_PARTITION = { "matching.numTaskqueueReadPartitions": 1, "matching.numTaskqueueWritePartitions": 1 };

export interface DevServerOptions {
  /** Default: a free port. */
  port?: number;
  /** Default: a free port. */
  uiPort?: number;
  /** Serves Temporal's web UI. Default: only if `uiPort` is given. */
  ui?: boolean;
  /** A codec server, through which the UI shows payloads. */
  uiCodecUrl?: string;
  /** A SQLite file, which is kept. Default: a temporary one, which `stop` removes. */
  dataFile?: string;
}

export interface DevServer {
  /** `host:port`, for the `address` option or `TEMPORAL_ADDRESS`. */
  readonly address: string;
  readonly uiUrl: string | undefined;
  /** Resolves, with the server's last error or line of output, only if it dies by itself. */
  readonly crashed: Promise<string>;
  /** Kills the server as `kill -9` does, then starts it on the same ports and data. */
  restart(): Promise<void>;
  stop(): Promise<void>;
}

const portOption = z.int().min(1).max(65_535).optional();
const optionsSchema = optionsObject({
  port: portOption,
  uiPort: portOption,
  ui: z.boolean().optional(),
  uiCodecUrl: z.url().optional(),
  dataFile: z.string().min(1).optional(),
});

let shared: Promise<DevServer> | undefined;

/** Starts a real Temporal server on loopback. It never outlives this process. */
export function startDevServer(options: DevServerOptions = {}): Promise<DevServer> {
  return launch(options, () => {});
}

/** One server for the whole process, which nobody stops and which does not keep the process alive. */
export function sharedDevServer(): Promise<DevServer> {
  shared ??= launch({}, (server) => server.unref());
  return shared;
}

async function launch(options: DevServerOptions, onStart: (server: ServerProcess) => void): Promise<DevServer> {
  const { ui = options.uiPort !== undefined, ...given } = checkOptions(optionsSchema, options, "startDevServer");
  if (ui && given.port !== undefined && given.port === given.uiPort) {
    throw new PortError(`The Temporal server and its UI cannot share port ${given.port}. Give each its own.`);
  }
  const program = await findProgram("temporal");
  const port = await claimPort(given.port, "the Temporal server");
  const uiPort = ui ? await claimPort(given.uiPort, "the Temporal UI") : undefined;
  const scratch = given.dataFile ? "" : await mkdtemp(join(tmpdir(), "outlast-temporal-"));
  const dataFile = resolve(given.dataFile ?? join(scratch, "temporal.db"));
  await mkdir(dirname(dataFile), { recursive: true });
  const args = [
    ...["server", "start-dev", `--ip=${HOST}`, `--port=${port}`, `--db-filename=${dataFile}`, "--log-level=error"],
    uiPort ? `--ui-port=${uiPort}` : "--headless",
    ...(given.uiCodecUrl ? [`--ui-codec-endpoint=${given.uiCodecUrl}`] : []),
    "--sqlite-pragma=journal_mode=WAL",
    // Throw-away data has to survive a killed process, but not a power cut.
    ...(scratch ? ["--sqlite-pragma=synchronous=OFF"] : []),
    ...Object.values(ATTRIBUTES).map((name) => `--search-attribute=${name}=Keyword`),
    ...Object.entries({ ...DYNAMIC_CONFIG, ...(scratch && ONE_PARTITION) }).map(
      ([key, value]) => `--dynamic-config-value=${key}=${JSON.stringify(value)}`,
    ),
  ];

  let current: ServerProcess | undefined;
  let onCrash: (exitMessage: string) => void;
  const crashed = new Promise<string>((resolve) => {
    onCrash = resolve;
  });
  const start = async (): Promise<void> => {
    const server = await runServer(program, args, scratch);
    current = server;
    onStart(server);
    void server.exited.then((exitMessage) => current === server && onCrash(exitMessage));
  };
  const kill = async (): Promise<void> => {
    const server = current;
    current = undefined;
    await server?.kill();
  };
  const stop = async (): Promise<void> => {
    await kill();
    if (scratch) await rm(scratch, { recursive: true, force: true });
  };

  await start().catch(async (error) => {
    await stop();
    throw error;
  });
  return {
    address: `${HOST}:${port}`,
    uiUrl: uiPort ? `http://${HOST}:${uiPort}` : undefined,
    crashed,
    restart: () => kill().then(start),
    stop,
  };
}
