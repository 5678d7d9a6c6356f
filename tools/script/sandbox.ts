import { once } from "node:events";
import { Worker as Thread } from "node:worker_threads";
import { outOfTime, type Progress, type ScriptStart, type Settlement } from "./protocol.ts";

/** QuickJS stops a script itself, and keeps what it printed. Where it cannot, the thread is ended this much later. */
const STOP_SLACK_MS = 3000;
/** Enough that QuickJS meets its own limit on the stack first. */
const STACK_MB = 64;

/** A script in a thread of its own, so that it never holds up the worker's event loop or another script. */
export class Sandbox {
  readonly #start: ScriptStart;
  readonly #thread: Thread;
  readonly #ready: Promise<unknown>;
  #usedMs = 0;

  constructor(start: ScriptStart) {
    this.#start = start;
    const options = { workerData: start, execArgv: [], env: {}, resourceLimits: { stackSizeMb: STACK_MB } };
    this.#thread = new Thread(new URL("./thread.js", import.meta.url), options);
    this.#thread.unref();
    // Whoever waits for the thread hears of its error. With no listener at all, it would end the worker.
    this.#thread.on("error", () => {});
    this.#ready = once(this.#thread, "message");
    this.#ready.catch(() => {});
  }

  /** Runs the script as far as the settlements take it. After an `end` or a rejection, only `close` is left. */
  async advance(settlements: readonly Settlement[], signal: AbortSignal): Promise<Progress> {
    await this.#ready;
    const overdue = new AbortController();
    // If this thread was the one that was held up, an answer that has come meanwhile is read first.
    const giveUp = (): unknown => setImmediate(() => overdue.abort());
    const timer = setTimeout(giveUp, this.#start.timeMs - this.#usedMs + STOP_SLACK_MS);
    try {
      this.#thread.postMessage(settlements);
      const answer = once(this.#thread, "message", { signal: AbortSignal.any([signal, overdue.signal]) });
      const [progress] = (await answer) as [Progress];
      this.#usedMs = progress.usedMs;
      return progress;
    } catch (error) {
      signal.throwIfAborted();
      if (!overdue.signal.aborted) throw error;
      const end = { failed: outOfTime(this.#start), printed: "", limit: "time" } as const;
      return { wants: [], end, usedMs: this.#start.timeMs };
    } finally {
      clearTimeout(timer);
    }
  }

  close(): void {
    void this.#thread.terminate();
  }
}
