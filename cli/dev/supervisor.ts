import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import { relative, resolve } from "node:path";
import type { GatewayProxy } from "../listen.ts";
import { note } from "../output/terminal.ts";
import { watchFiles } from "./watcher.ts";
import type { WorkerMessage } from "./worker-process.ts";

const RESTART_DELAY_MS = 1000;

export interface Supervisor {
  /** Whether the first worker started. If not, it has printed why. */
  started: Promise<boolean>;
  /** Lets running calls finish. */
  drain(): Promise<void>;
  kill(): void;
}

interface SupervisorOptions {
  address: string;
  uiUrl: string | undefined;
  env: NodeJS.ProcessEnv;
  /** With it, each worker runs a gateway too. */
  proxy: GatewayProxy | undefined;
}

/** Keeps a worker running on the newest config that loads. The old worker drains only once the new one is up. */
export function superviseWorker(
  configFile: string,
  { address, uiUrl = "", env, proxy }: SupervisorOptions,
): Supervisor {
  const args = [configFile, address, proxy ? "gateway" : "", uiUrl];
  const children = new Set<ChildProcess>();
  let serving: ChildProcess | undefined;
  let loading: ChildProcess | undefined;
  let broken = false;
  let stopping = false;

  const reload = async (why: string): Promise<void> => {
    if (stopping) return;
    note(why, "dim");
    if ((await launch()) !== "failed") return;
    note(
      serving ? "The previous worker keeps running until this is fixed." : "No worker runs until this is fixed.",
      "yellow",
    );
  };
  const replaceSoon = (why: string, old: ChildProcess): void => {
    const isReplaced = (): boolean => loading !== undefined || (serving !== undefined && serving !== old);
    setTimeout(() => isReplaced() || reload(`${why} Starting another.`), RESTART_DELAY_MS);
  };
  const watcher = watchFiles(
    (file) => void reload(`${relative(".", file)} changed. Reloading.`),
    () => broken,
  );

  const launch = (): Promise<"ready" | "failed" | "replaced"> =>
    new Promise((settle) => {
      loading?.kill("SIGKILL");
      const child = fork(new URL("./worker-process.js", import.meta.url), args, { env });
      loading = child;
      children.add(child);
      child.on("message", (message: WorkerMessage) => {
        // A worker that has crashed takes no more work, and may drain for long.
        if (message.type === "crashed" && child === serving)
          replaceSoon("The worker had an uncaught exception.", child);
        if (child !== loading) return;
        if (message.type === "imports") watcher.add(message.files);
        if (message.type !== "ready") return;
        if (message.gatewayPort) proxy?.forwardTo(message.gatewayPort);
        if (serving) askToDrain(serving);
        [serving, loading, broken] = [child, undefined, false];
        note(
          `Worker ${child.pid} is ready on task queue "${message.taskQueue}" with: ${message.agents.join(", ")}`,
          "green",
        );
        settle("ready");
      });
      child.on("exit", (code, signal) => {
        children.delete(child);
        if (child === loading) {
          [loading, broken] = [undefined, true];
          return settle("failed");
        }
        if (child === serving) {
          serving = undefined;
          replaceSoon(`The worker ended (${signal ?? `code ${code}`}).`, child);
        }
        settle("replaced");
      });
    });

  watcher.add([configFile, resolve(".env")]);
  return {
    started: launch().then((outcome) => outcome !== "failed"),
    async drain() {
      stopping = true;
      watcher.close();
      loading?.kill("SIGKILL");
      loading = undefined;
      if (serving) askToDrain(serving);
      await Promise.all([...children].map((child) => once(child, "exit")));
    },
    kill() {
      for (const child of children) child.kill("SIGKILL");
    },
  };
}

/** A message and not a signal, which on Windows would kill it. One that is already gone needs no telling. */
function askToDrain(child: ChildProcess): void {
  child.send("drain", () => {});
}
