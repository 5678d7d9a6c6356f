/** Counts changes. Read `count`, look at the state, then wait with that count, and no change slips in between. */
export class Changes {
  count = 0;
  readonly #waiting = new Set<() => void>();

  note(): void {
    this.count += 1;
    for (const wake of this.#waiting) wake();
  }

  async after(count: number, signal: AbortSignal): Promise<void> {
    signal.throwIfAborted();
    if (this.count > count) return;
    await new Promise<void>((resolve) => {
      const wake = (): void => {
        this.#waiting.delete(wake);
        signal.removeEventListener("abort", wake);
        resolve();
      };
      this.#waiting.add(wake);
      signal.addEventListener("abort", wake);
    });
    signal.throwIfAborted();
  }
}
