import { type ChildProcess, fork } from "node:child_process";
import { EventEmitter, once } from "node:events";
import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { type Network, networkTo } from "./network.ts";

/**
 * `cli` is `outlast worker`, which catches stray errors. `library` is `createWorker`, with a short shutdown grace.
 * `foreign` is a plain Temporal worker.
 */
export type WorkerKind = "cli" | "library" | "foreign";

/** `outlast worker` drains for up to 30 s. */
const EXIT_MS = 45_000;

export interface Worker {
  kind: WorkerKind;
  process: ChildProcess;
  /** Resolves to the exit code. */
  exited: Promise<number | null>;
  /** A fault has this worker, so no other takes it, and its exit is no surprise. */
  taken: boolean;
  /** Its own way to Temporal. */
  network: Network | undefined;
  /** SIGSTOP for that long. Pauses may overlap. */
  pause(ms: number): Promise<void>;
  /** Resolves when it next logs this text. */
  logs(text: string): Promise<void>;
}

export type Fleet = ReturnType<typeof fleetOf>;

interface FleetOptions {
  /** The package to run. */
  root: string;
  /** A file in test/chaos. */
  config: string;
  /** For the logs. */
  folder: string;
  hasNetworks: boolean;
  /** Hears of a worker that exits by itself. */
  onSurprise(what: string): void;
}

export function fleetOf(env: NodeJS.ProcessEnv, options: FleetOptions) {
  const { root, folder, hasNetworks, onSurprise } = options;
  const workers = new Set<Worker>();
  const config = join(root, "test/chaos", options.config);
  let isClosed = false;
  const killAll = () => {
    isClosed = true;
    for (const worker of workers) worker.process.kill("SIGKILL");
  };
  // A stopped worker cannot notice that its parent is gone.
  process.on("exit", killAll);

  async function add(kind: WorkerKind): Promise<void> {
    const network = hasNetworks ? await networkTo(env.TEMPORAL_ADDRESS!) : undefined;
    if (isClosed) return network?.close();
    const [program, ...args] = {
      cli: ["dist/cli/main.js", "worker", "--config", config],
      library: ["test/support/worker-main.mjs", config],
      foreign: ["test/chaos/foreign-worker.mjs"],
    }[kind];
    const child = fork(join(root, program!), args, {
      cwd: folder,
      env: { ...env, TEMPORAL_ADDRESS: network?.url ?? env.TEMPORAL_ADDRESS, SHUTDOWN_GRACE: "300ms" },
      execArgv: [],
      stdio: ["ignore", "ignore", "pipe", "ipc"],
    });
    const { logs, tail } = logOf(child, join(folder, `worker-${child.pid}.log`));
    const exited = once(child, "close").then(([code]) => code);
    const worker = { kind, process: child, exited, taken: true, network, logs, pause: pauseOf(child) };
    workers.add(worker);
    void exited.then(() => {
      workers.delete(worker);
      network?.close();
      if (!worker.taken && !isClosed) onSurprise(`A worker exited by itself:\n${tail()}`);
    });
    const ready = kind === "cli" ? logs("is ready on task queue") : once(child, "message");
    if (await Promise.race([ready.then(() => true), exited.then(() => false)])) worker.taken = false;
    // It started while a server was down, and is started again as a supervisor would.
    else if (/UnavailableError/.test(tail())) await add(kind);
    else if (!isClosed) throw new Error(`A worker did not start:\n${tail()}`);
  }

  return {
    add,
    free: () => [...workers].filter(({ taken }) => !taken),
    isAlive: (pid: number | undefined) => [...workers].some(({ process }) => process.pid === pid),
    async close() {
      killAll();
      process.off("exit", killAll);
      await Promise.all([...workers].map(({ exited }) => exited));
    },
  };
}

export function exitOf({ exited }: Worker): Promise<number | null | "none"> {
  return Promise.race([exited, delay(EXIT_MS, "none" as const, { ref: false })]);
}

/** Sends SIGTERM, and kills a worker that does not exit in time. It says whether the worker exited by itself. */
export async function stop(worker: Worker): Promise<boolean> {
  worker.process.kill("SIGTERM");
  const code = await exitOf(worker);
  worker.process.kill("SIGKILL");
  await worker.exited;
  return code !== "none";
}

function pauseOf(child: ChildProcess): Worker["pause"] {
  let pauses = 0;
  return async (ms) => {
    pauses++;
    child.kill("SIGSTOP");
    await delay(ms);
    if (--pauses === 0) child.kill("SIGCONT");
  };
}

function logOf(child: ChildProcess, file: string) {
  const news = new EventEmitter();
  let tail = "";
  child.stderr!.on("data", (text) => {
    tail = (tail + text).slice(-2000);
    appendFileSync(file, text);
    news.emit("text", String(text));
  });
  const logs = (text: string) =>
    new Promise<void>((resolve) => news.on("text", (logged: string) => logged.includes(text) && resolve()));
  return { logs, tail: () => tail };
}
