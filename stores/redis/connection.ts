import type { Redis, RedisOptions } from "ioredis";

const CONNECT_TIMEOUT_MS = 3000;
const REPLY_TIMEOUT_MS = 1000;
/** A quiet connection would otherwise never learn that its server hangs or has vanished. */
const PING_EVERY_MS = 2000;

/** Nothing is queued or sent twice: while Redis is away, a command fails at once. */
export const CLIENT_OPTIONS = {
  enableOfflineQueue: false,
  autoResendUnfulfilledCommands: false,
  autoResubscribe: false,
  maxRetriesPerRequest: null,
  disconnectTimeout: 100,
  retryStrategy: (attempt) => Math.min(attempt * 100, 1000),
  // After a failover, the address leads to the new primary but this connection does not.
  reconnectOnError: (error) => error.message.startsWith("READONLY"),
} satisfies RedisOptions;

/** One connection to Redis, which treats a hung server as a dead one, and reconnects until it is closed. */
export class Connection {
  readonly client: Redis;
  /** Resolves when the first attempt to connect has ended, to its error if it had one. */
  readonly firstAttempt: Promise<Error | undefined>;
  readonly #onFailure: (error: Error) => void;
  readonly #pending = new Map<Promise<unknown>, (error: Error) => void>();
  readonly #ping: NodeJS.Timeout;
  #cancelHandshakeTimeout = (): void => {};
  #lastError: Error | undefined;
  #closed = false;

  /** `onFailure` hears of each command that Redis refuses, and once of each outage. */
  constructor(client: Redis, onFailure: (error: Error) => void) {
    this.client = client;
    this.#onFailure = onFailure;
    let inOutage = false;
    client.on("error", (error: Error) => {
      this.#lastError = error;
    });
    client.on("connecting", () => {
      this.#lastError = undefined;
      this.#cancelHandshakeTimeout = this.#dropAfter(CONNECT_TIMEOUT_MS);
    });
    client.on("ready", () => {
      this.#cancelHandshakeTimeout();
      inOutage = false;
    });
    client.on("close", () => {
      this.#cancelHandshakeTimeout();
      const error = this.#whyDown();
      for (const reject of this.#pending.values()) reject(error);
      if (!inOutage && !this.#closed) onFailure(error);
      inOutage = true;
    });
    this.firstAttempt = new Promise((resolve) => {
      client.once("ready", () => resolve(this.#lastError));
      client.once("close", () => resolve(this.#whyDown()));
    });
    this.#ping = setInterval(() => this.run(() => client.ping()).catch(() => {}), PING_EVERY_MS).unref();
  }

  get up(): boolean {
    return !this.#closed && this.client.status === "ready" && this.client.stream.writable;
  }

  /** Rejects at once while Redis is down, and after a second if it does not reply. */
  async run<T>(command: (client: Redis) => Promise<T>): Promise<T> {
    if (!this.up) throw this.#whyDown();
    const reply = command(this.client);
    const cancelTimeout = this.#dropAfter(REPLY_TIMEOUT_MS);
    try {
      return await new Promise<T>((resolve, reject) => {
        this.#pending.set(reply, reject);
        reply.then(resolve, reject);
      });
    } catch (error) {
      if (this.up) this.#onFailure(error as Error);
      throw error;
    } finally {
      this.#pending.delete(reply);
      cancelTimeout();
    }
  }

  /** Lets the commands that were sent finish, which takes a second at most. */
  async close(): Promise<void> {
    if (this.#closed) return;
    this.#closed = true;
    clearInterval(this.#ping);
    await new Promise((resolve) => {
      void Promise.allSettled(this.#pending.keys()).then(resolve);
      this.client.once("close", resolve);
    });
    this.#cancelHandshakeTimeout();
    this.client.disconnect();
  }

  #whyDown(): Error {
    return this.#lastError ?? new Error("the connection is closed");
  }

  /** Counts ticks and not time, so that a stall of this process is not blamed on Redis. */
  #dropAfter(ms: number): () => void {
    let ticksLeft = 10;
    const timer = setInterval(() => {
      if (--ticksLeft > 0) return;
      clearInterval(timer);
      this.client.stream?.destroy(new Error(`no answer in ${ms} ms`));
    }, ms / ticksLeft).unref();
    return () => clearInterval(timer);
  }
}
