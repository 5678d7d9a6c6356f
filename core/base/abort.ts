/** A timer that is this late was held up by a blocked event loop. */
const BLOCKED_MS = 1000;

/** Waits for `work`, but only until `signal` aborts, since user code may ignore the signal. */
export function untilAborted<T>(signal: AbortSignal, work: T | Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener("abort", abort, { once: true });
    Promise.resolve(work)
      .then(resolve, reject)
      .finally(() => signal.removeEventListener("abort", abort));
  });
}

/** A signal that aborts with its parents, or when its timer ends. Unlike `AbortSignal.any`, it leaks no listener. */
export class Deadline {
  readonly #controller = new AbortController();
  readonly #parents: AbortSignal[];
  readonly #follow = (): void => this.#controller.abort(this.#parents.find(({ aborted }) => aborted)?.reason);
  #timer: ReturnType<typeof setTimeout> | undefined;
  #due: { at: number; reason: () => unknown } | undefined;
  #holds = 0;
  #heldAt = 0;

  constructor(...parents: (AbortSignal | undefined)[]) {
    this.#parents = parents.filter((parent) => parent !== undefined);
    for (const parent of this.#parents) parent.addEventListener("abort", this.#follow);
    if (this.#parents.some(({ aborted }) => aborted)) this.#follow();
  }

  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  /** Starts the timer, in place of any earlier one. */
  in(ms: number, reason: () => unknown): this {
    clearTimeout(this.#timer);
    const dueAt = Date.now() + ms;
    this.#due = { at: dueAt, reason };
    const abort = (): void => this.#controller.abort(reason());
    this.#timer = setTimeout(() => {
      // After a blocked event loop, timers fire before the I/O that arrived meanwhile, so extend by the lost time.
      const lateMs = Date.now() - dueAt;
      if (lateMs < BLOCKED_MS) abort();
      else this.#timer = setTimeout(abort, Math.min(lateMs, ms));
    }, ms);
    return this;
  }

  /** Stops the timer until each function that this has returned is called. */
  hold(): () => void {
    if (this.#holds++ === 0) this.#heldAt = Date.now();
    clearTimeout(this.#timer);
    return () => {
      if (--this.#holds === 0 && this.#due) this.in(Math.max(0, this.#due.at - this.#heldAt), this.#due.reason);
    };
  }

  abort(reason: unknown): void {
    this.#controller.abort(reason);
  }

  clear(): void {
    this.#due = undefined;
    clearTimeout(this.#timer);
    for (const parent of this.#parents) parent.removeEventListener("abort", this.#follow);
  }

  /** Runs `work` until it ends or the signal aborts, and then clears. */
  async run<T>(work: (signal: AbortSignal) => T | Promise<T>): Promise<T> {
    try {
      this.signal.throwIfAborted();
      return await untilAborted(this.signal, work(this.signal));
    } finally {
      this.clear();
    }
  }
}

/** The result of `work`, or undefined if it fails or is not done by the time `end`. The work is not stopped. */
export function resultBy<T>(end: number, work: () => Promise<T>): Promise<T | undefined> {
  return new Deadline()
    .in(Math.max(0, end - Date.now()), () => timedOut("No answer."))
    .run(work)
    .catch(() => undefined);
}

/** The abort reason for a timeout. It has the same name as that of `AbortSignal.timeout`. */
export function timedOut(message: string): Error {
  return Object.assign(new Error(message), { name: "TimeoutError" });
}

export function isTimeout(reason: unknown): boolean {
  return reason instanceof Error && reason.name === "TimeoutError";
}
