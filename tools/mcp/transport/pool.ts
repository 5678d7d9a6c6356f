import { untilAborted } from "../../../core/base/abort.ts";

interface Pooled {
  /** False once it must take no more work. It is closed when its last user has left. */
  readonly usable: boolean;
  /** Never rejects. */
  close(): Promise<void>;
}

interface Slot<C> {
  key: string;
  opening: Promise<C>;
  /** Aborts the opening. */
  life: AbortController;
  connection?: C;
  users: number;
  idle?: NodeJS.Timeout;
  closing?: Promise<void>;
}

interface Lease<C> {
  key: string;
  open(signal: AbortSignal): Promise<C>;
  signal: AbortSignal;
}

/** At most `max` connections, one in use for each key. When it is full, the longest idle one goes, or the caller waits. */
export class Pool<C extends Pooled> {
  /** The one that was used longest ago comes first. */
  readonly #slots = new Set<Slot<C>>();
  readonly #waiting = new Set<() => void>();
  readonly #limits: { max: number; idleMs: number };
  #closed = false;

  constructor(limits: { max: number; idleMs: number }) {
    this.#limits = limits;
  }

  async use<T>(lease: Lease<C>, work: (connection: C) => Promise<T>): Promise<T> {
    for (;;) {
      const { slot, isOwn } = await this.#take(lease);
      try {
        // An opening that another caller began may have failed for that caller's token.
        const connection = await untilAborted(lease.signal, isOwn ? slot.opening : slot.opening.catch(() => undefined));
        if (connection) return await work(connection);
      } finally {
        this.#leave(slot);
      }
    }
  }

  async close(): Promise<void> {
    this.#closed = true;
    await Promise.all([...this.#slots].map((slot) => this.#close(slot)));
  }

  async #take({ key, open, signal }: Lease<C>): Promise<{ slot: Slot<C>; isOwn: boolean }> {
    for (;;) {
      signal.throwIfAborted();
      if (this.#closed) throw new Error("The worker shut down.");
      const slots = [...this.#slots];
      const found = slots.find((each) => each.key === key && !each.closing && each.connection?.usable !== false);
      const slot = found ?? (slots.length < this.#limits.max ? this.#open(key, open) : undefined);
      if (slot) {
        slot.users += 1;
        clearTimeout(slot.idle);
        return { slot, isOwn: !found };
      }
      const idle = slots.find(({ users, closing }) => users === 0 && !closing);
      if (idle && slots.filter(({ closing }) => closing).length <= this.#waiting.size) void this.#close(idle);
      await this.#change(signal);
    }
  }

  #open(key: string, open: Lease<C>["open"]): Slot<C> {
    const life = new AbortController();
    const slot: Slot<C> = { key, life, opening: open(life.signal), users: 0 };
    this.#slots.add(slot);
    slot.opening.then(
      (connection) => Object.assign(slot, { connection }),
      () => this.#close(slot),
    );
    return slot;
  }

  #leave(slot: Slot<C>): void {
    slot.users -= 1;
    if (slot.users > 0 || slot.closing) return;
    this.#slots.delete(slot);
    this.#slots.add(slot);
    if (slot.connection?.usable === false) void this.#close(slot);
    else slot.idle = setTimeout(() => this.#close(slot), this.#limits.idleMs).unref();
    this.#wake();
  }

  /** A slot counts until its connection has closed, so the bound holds for processes too. */
  #close(slot: Slot<C>): Promise<void> {
    clearTimeout(slot.idle);
    slot.life.abort();
    slot.closing ??= slot.opening
      .then((connection) => connection.close())
      .catch(() => {})
      .then(() => {
        this.#slots.delete(slot);
        this.#wake();
      });
    return slot.closing;
  }

  async #change(signal: AbortSignal): Promise<void> {
    let wake = (): void => {};
    const changed = new Promise<void>((resolve) => {
      wake = resolve;
    });
    this.#waiting.add(wake);
    await untilAborted(signal, changed).finally(() => this.#waiting.delete(wake));
  }

  #wake(): void {
    for (const wake of this.#waiting) wake();
  }
}
