import { type ChildProcess, fork } from "node:child_process";
import { EventEmitter, once } from "node:events";
import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { networkTo } from "../support/network.ts";

/** `cli` is `outlast worker`, which catches stray errors. `library` is `createWorker`, with a short shutdown grace. */
export type WorkerKind = "cli" | "library";

export interface Worker {
  kind: WorkerKind;
  process: ChildProcess;
  /** Resolves to the exit code. */
  exited: Promise<number | null>;
  /** A fault has this worker, so no other takes it, and its exit is no surprise. */
  taken: boolean;
  /** Its own way to Temporal. */
  network: { cut(): void; mend(): void } | undefined;
  /** Resolves when it next logs this text. */
  logs(text: string): Promise<void>;
}

export type Fleet = ReturnType<typeof fleetOf>;

interface FleetOptions {
  /** The package to run. */
  root: string;
  /** For the logs. */
  folder: string;
  hasNetworks: boolean;
  /** Hears of a worker that exits by itself. */
  onSurprise(what: string): void;
}

export function fleetOf(env: NodeJS.ProcessEnv, { root, folder, hasNetworks, onSurprise }: FleetOptions) {
  const workers = new Set<Worker>();
  const config = join(root, "test/chaos/agent.mjs");
  let isClosed = false;
  const killAll = () => {
    isClosed = true;
    for (const worker of workers) worker.process.kill("SIGKILL");
  };
  // A stopped worker cannot notice that its parent is gone.
  process.on("exit", killAll);

  async function add(kind: WorkerKind): Promise<void> {
    const cleanUps: (() => unknown)[] = [];
    const cleanUp = () => cleanUps.map((each) => each());
    const network = hasNetworks ? await networkTo(env.TEMPORAL_ADDRESS!, (each) => cleanUps.push(each)) : undefined;
    if (isClosed) return void cleanUp();
    const [program, ...args] =
      kind === "cli" ? ["dist/cli/main.js", "worker", "--config", config] : ["test/support/worker-main.mjs", config];
    const child = fork(join(root, program!), args, {
      cwd: folder,
      env: { ...env, TEMPORAL_ADDRESS: network?.address ?? env.TEMPORAL_ADDRESS, SHUTDOWN_GRACE: "300ms" },
      execArgv: [],
      stdio: ["ignore", "ignore", "pipe", "ipc"],
    });
    const { logs, tail } = logOf(child, join(folder, `worker-${child.pid}.log`));
    const exited = once(child, "close").then(([code]) => code);
    const worker = { kind, process: child, exited, taken: true, network, logs };
    workers.add(worker);
    void exited.then(() => {
      workers.delete(worker);
      cleanUp();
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
