import { EventEmitter, once } from "node:events";
import { untilAborted } from "../../../core/base/abort.ts";
import type { Connection } from "./connection.ts";

interface Slot {
  key: string;
  opening: Promise<Connection>;
  /** Aborts the opening. */
  life: AbortController;
  connection?: Connection;
  users: number;
  idle?: NodeJS.Timeout;
  closing?: Promise<void>;
}

interface Lease {
  key: string;
  open(signal: AbortSignal): Promise<Connection>;
  signal: AbortSignal;
}

/** At most `max` connections, one in use for each key. When it is full, the longest idle one goes, or the caller waits. */
export class Pool {
  /** The one that was used longest ago comes first. */
  readonly #slots = new Set<Slot>();
  /** Emits `free` to the callers that wait for a slot. */
  readonly #events = new EventEmitter().setMaxListeners(0);
  readonly #limits: { max: number; idleMs: number };
  #closed = false;

  constructor(limits: { max: number; idleMs: number }) {
    this.#limits = limits;
  }

  async use<T>(lease: Lease, work: (connection: Connection) => Promise<T>): Promise<T> {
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

  async #take({ key, open, signal }: Lease): Promise<{ slot: Slot; isOwn: boolean }> {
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
      const waiting = this.#events.listenerCount("free");
      const idle = slots.find(({ users, closing }) => users === 0 && !closing);
      if (idle && slots.filter(({ closing }) => closing).length <= waiting) void this.#close(idle);
      await once(this.#events, "free", { signal }).catch(() => signal.throwIfAborted());
    }
  }

  #open(key: string, open: Lease["open"]): Slot {
    const life = new AbortController();
    const slot: Slot = { key, life, opening: open(life.signal), users: 0 };
    this.#slots.add(slot);
    slot.opening.then(
      (connection) => Object.assign(slot, { connection }),
      () => this.#close(slot),
    );
    return slot;
  }

  #leave(slot: Slot): void {
    slot.users -= 1;
    if (slot.users > 0 || slot.closing) return;
    this.#slots.delete(slot);
    this.#slots.add(slot);
    if (slot.connection?.usable === false) void this.#close(slot);
    else slot.idle = setTimeout(() => this.#close(slot), this.#limits.idleMs).unref();
    this.#events.emit("free");
  }

  /** A slot counts until its connection has closed, so the bound holds for processes too. */
  #close(slot: Slot): Promise<void> {
    clearTimeout(slot.idle);
    slot.life.abort();
    slot.closing ??= slot.opening
      .then((connection) => connection.close())
      .catch(() => {})
      .then(() => {
        this.#slots.delete(slot);
        this.#events.emit("free");
      });
    return slot.closing;
  }
}
