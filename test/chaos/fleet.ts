import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import { appendFileSync } from "node:fs";
import { join } from "node:path";

export interface Worker {
  process: ChildProcess;
  exited: Promise<unknown>;
  /** A fault has this worker, so no other takes it, and its exit is no surprise. */
  taken: boolean;
}

export type Fleet = ReturnType<typeof fleetOf>;

/** Worker processes of the package at `root`, which log to `folder`. `onSurprise` hears of one that exits by itself. */
export function fleetOf(
  env: NodeJS.ProcessEnv,
  { root, folder, onSurprise }: { root: string; folder: string; onSurprise: (what: string) => void },
) {
  const workers = new Set<Worker>();
  let isClosed = false;
  const killAll = () => {
    isClosed = true;
    for (const worker of workers) worker.process.kill("SIGKILL");
  };
  // A stopped worker cannot notice that its parent is gone.
  process.on("exit", killAll);

  async function add(): Promise<void> {
    if (isClosed) return;
    const child = fork(join(root, "test/support/worker-main.mjs"), [join(root, "test/chaos/agent.mjs")], {
      env: { ...env, SHUTDOWN_GRACE: "300ms" },
      execArgv: [],
      stdio: ["ignore", "ignore", "pipe", "ipc"],
    });
    let log = "";
    child.stderr!.on("data", (text) => {
      log = (log + text).slice(-2000);
      appendFileSync(join(folder, `worker-${child.pid}.log`), text);
    });
    const worker = { process: child, exited: once(child, "close"), taken: true };
    workers.add(worker);
    void worker.exited.then(() => {
      workers.delete(worker);
      if (!worker.taken && !isClosed) onSurprise(`A worker exited by itself:\n${log}`);
    });
    if (await Promise.race([once(child, "message"), worker.exited.then(() => false)])) worker.taken = false;
    // It started while the server was down, and is started again as a supervisor would.
    else if (/UnavailableError/.test(log)) await add();
    else if (!isClosed) throw new Error(`A worker did not start:\n${log}`);
  }

  return {
    add,
    free: () => [...workers].filter(({ taken }) => !taken),
    async close() {
      killAll();
      process.off("exit", killAll);
      await Promise.all([...workers].map(({ exited }) => exited));
    },
  };
}
