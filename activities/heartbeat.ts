import { Context } from "@temporalio/activity";
import { ActivityCancelledError, ActivityNotFoundError } from "@temporalio/client";
import type { Envelope } from "../core/work.ts";

/** A cancel reaches an activity only in the answer to a heartbeat. */
const INTERVAL_MS = 900;
/** How long news waits, to travel with more news. */
const SOON_MS = 40;
const RPC_MS = 5000;
/** The SDK drops an activity 5 s past its heartbeat timeout unless a heartbeat went through the SDK itself. */
const SDK_PATIENCE_MS = 2500;

/** Runs an activity's work under its one heartbeat writer. */
export async function withHeartbeat<T>(
  work: (heartbeat: Heartbeat) => Promise<T>,
  options: { seed?: Envelope; willMark?: boolean } = {},
): Promise<T> {
  const heartbeat = new Heartbeat(options.seed ?? {}, options.willMark ?? false);
  try {
    return await work(heartbeat);
  } finally {
    heartbeat.stop();
  }
}

/**
 * The SDK throttles heartbeats and sends them later, so one from before a mark could land after it and erase it.
 * Until an activity has marked, its heartbeats therefore go straight to the server, one at a time. An attempt
 * that cannot keep to that order gives up its right to mark, and leaves the effect to the next.
 */
export class Heartbeat {
  readonly #context = Context.current();
  readonly #controller = new AbortController();
  readonly #interval: NodeJS.Timeout;
  readonly #startedAt = Date.now();
  #envelope: Envelope;
  #willMark: boolean;
  /** Why this attempt may no longer mark. */
  #forfeit: string | undefined;
  #direct: Promise<void> | undefined;
  #soon: NodeJS.Timeout | undefined;
  #beatAt = Date.now();
  #stalled = false;
  #stopped = false;

  constructor(seed: Envelope, willMark: boolean) {
    const { cancellationSignal, info } = this.#context;
    this.#envelope = seed;
    this.#willMark = willMark;
    this.#interval = setInterval(() => this.#beat(), Math.min(INTERVAL_MS, (info.heartbeatTimeoutMs || Infinity) / 4));
    const abort = (): void => this.#abort(this.#context.cancellationDetails ?? {});
    if (cancellationSignal.aborted) abort();
    cancellationSignal.addEventListener("abort", abort);
  }

  /** Aborts on a cancel, on the end of the worker's grace, and when Temporal has given this attempt up. */
  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  /** Changes the details. Without `soon`, they wait for the next regular beat. */
  update(news: Envelope, { soon }: { soon: boolean }): void {
    this.#envelope = { ...this.#envelope, ...news };
    if (soon && !this.#stopped) this.#soon ??= setTimeout(() => this.#beat(), SOON_MS);
  }

  get envelope(): Envelope {
    return this.#envelope;
  }

  /** Changes the details, and waits for the server. It never rejects: each later beat carries them again. */
  async save(news: Envelope): Promise<void> {
    if (this.#stopped) return;
    this.update(news, { soon: false });
    if (this.#context.info.isLocal) return;
    this.#beat();
    await (this.#willMark ? this.#direct : this.#sendDirect(this.#envelope).catch(() => {}));
  }

  /** Leaves details for the next attempt. The SDK sends them with the failure that follows. */
  leave(news: Envelope): void {
    if (!this.#context.info.isLocal) this.#context.heartbeat({ ...this.#envelope, ...news });
  }

  /** Resolves once the server has the mark. It refuses an attempt that it has given up, which fences that attempt. */
  async mark(mark: string): Promise<void> {
    if (!this.#willMark) return;
    while (this.#direct) await this.#direct;
    this.signal.throwIfAborted();
    this.#noteDelay();
    if (this.#forfeit) throw new Error(this.#forfeit);
    const marking = this.#sendDirect({ ...this.#envelope, mark });
    this.#track(marking);
    await marking;
    this.#envelope = { ...this.#envelope, mark };
    this.#willMark = false;
    this.#beat();
  }

  /** Whether Temporal has given this attempt up, so that its result would reach nobody. */
  async isLost(): Promise<boolean> {
    this.#noteStall();
    if (!this.#stalled && !this.signal.aborted) return false;
    const error = await this.#sendDirect(this.#envelope).catch((thrown: unknown) => thrown);
    return error instanceof ActivityNotFoundError;
  }

  stop(): void {
    this.#stopped = true;
    clearInterval(this.#interval);
    clearTimeout(this.#soon);
  }

  #beat(): void {
    clearTimeout(this.#soon);
    this.#soon = undefined;
    // The server does not know of a local activity.
    if (this.#context.info.isLocal) return;
    this.#noteStall();
    if (!this.#direct) this.#noteDelay();
    if (!this.#willMark || this.#forfeit) this.#context.heartbeat(this.#envelope);
    else if (!this.#direct) this.#track(this.#sendDirect(this.#envelope));
  }

  #noteDelay(): void {
    const isLate = Date.now() - this.#startedAt > (this.#context.info.heartbeatTimeoutMs ?? 0) + SDK_PATIENCE_MS;
    if (this.#willMark && isLate) this.#forfeit ??= "Loading and checking the tool took too long.";
  }

  #noteStall(): void {
    this.#stalled ||= Date.now() - this.#beatAt > (this.#context.info.heartbeatTimeoutMs ?? 0) / 2;
    this.#beatAt = Date.now();
  }

  #track(sending: Promise<void>): void {
    this.#direct = sending
      .catch(() => {
        // A heartbeat that got no answer may still be on its way.
        this.#forfeit ??= "Temporal did not answer a heartbeat.";
      })
      .then(() => {
        this.#direct = undefined;
      });
  }

  async #sendDirect(envelope: Envelope): Promise<void> {
    const { client, info } = this.#context;
    try {
      await client.withAbortSignal(AbortSignal.timeout(RPC_MS), () =>
        client.activity.heartbeat(info.taskToken, envelope),
      );
    } catch (error) {
      if (error instanceof ActivityCancelledError) this.#abort({ cancelRequested: true });
      if (error instanceof ActivityNotFoundError) this.#abort({});
      throw error;
    }
  }

  #abort(why: { cancelRequested?: boolean; workerShutdown?: boolean }): void {
    const shutdown = why.workerShutdown || this.#context.cancellationSignal.reason?.message === "WORKER_SHUTDOWN";
    const lost = shutdown ? "The worker shut down." : "Temporal gave this attempt up.";
    this.#controller.abort(new DOMException(why.cancelRequested ? "It was cancelled." : lost, "AbortError"));
  }
}
