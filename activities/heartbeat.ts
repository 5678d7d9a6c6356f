import { Context } from "@temporalio/activity";
import { ActivityCancelledError, ActivityNotFoundError } from "@temporalio/client";
import type { Envelope } from "../core/wire/activities.ts";
import type { CancelWatch, Standing } from "./cancel-watch.ts";
import { serializationContextOf } from "./workflow.ts";

/** The pace while a heartbeat's answer may bring a cancel, and before a mark, where no thread may stand in. */
const QUICK_MS = 900;
/**
 * The pace otherwise, since Temporal Cloud bills each heartbeat. At a slower one, an event loop that is blocked for 9 s
 * would take the attempt past the point at which the SDK drops it.
 */
export const REGULAR_MS = 5800;
/** The least that the regular pace leaves of a timeout for a slow network, if the timeout is long enough. */
const SLACK_MS = 4200;
/** An activity that ends sooner costs no poll of its history. */
const WATCH_AFTER_MS = 300;
/** How long an urgent change waits, so that the changes which follow it share one heartbeat. */
const SOON_MS = 40;
const RPC_MS = 5000;
/** Half of the 5 s past its heartbeat timeout at which the SDK drops an activity that sent no heartbeat through it. */
const SDK_MARGIN_MS = 2500;
const GIVEN_UP = "Temporal gave this attempt up.";

/** Runs an activity's work under its one heartbeat writer. */
export async function withHeartbeat<T>(
  work: (heartbeat: Heartbeat) => Promise<T>,
  options: { seed?: Envelope; willMark?: boolean } = {},
): Promise<T> {
  const heartbeat = new Heartbeat(options.seed ?? {}, options.willMark ?? false);
  try {
    const result = await work(heartbeat);
    await heartbeat.finish({ result });
    return result;
  } catch (error) {
    await heartbeat.finish({ error });
    throw error;
  } finally {
    heartbeat.stop();
  }
}

/**
 * The SDK throttles heartbeats and sends them later, so one from before a mark could land after it and erase it.
 * Until an activity has marked, its heartbeats therefore go straight to the server, one at a time. An attempt
 * that cannot keep to that order gives up its right to mark, and leaves the effect to the next.
 *
 * Once it has marked, a late heartbeat must not abort its effect. The worker's thread beats for it while the event
 * loop is blocked, and if Temporal gives it up all the same, it runs on.
 *
 * Heartbeats are rare while the run's history shows that the activity is still wanted, and quick otherwise.
 */
export class Heartbeat {
  readonly #context = Context.current();
  readonly #host = heartbeatHosts.get(this.#context);
  readonly #onGraceOver = (): void => this.#abort("The worker shut down.");
  readonly #controller = new AbortController();
  readonly #startedAt = Date.now();
  readonly #timeoutMs = this.#context.info.heartbeatTimeoutMs ?? 0;
  readonly #quickMs = Math.min(QUICK_MS, (this.#timeoutMs || Infinity) / 4);
  readonly #regularMs = Math.min(REGULAR_MS, Math.max(this.#quickMs, this.#timeoutMs - SLACK_MS));
  readonly #starts: NodeJS.Timeout[] = [];
  #unwatch: (() => void) | undefined;
  #standing: Standing = "unknown";
  #envelope: Envelope;
  #detailsForRetry: Envelope | undefined;
  #willMark: boolean;
  #marked = false;
  /** The SDK has dropped the attempt, so it passes on no cancel and no result. The server may still have it. */
  #dropped = false;
  /** The server no longer has the attempt. */
  #givenUp = false;
  /** Why this attempt may no longer mark. */
  #cannotMark: string | undefined;
  /** The heartbeat that is on its way straight to the server. */
  #inFlight: Promise<void> | undefined;
  #timer: NodeJS.Timeout | undefined;
  /** When a change is to be sent, ahead of the next regular beat. */
  #urgentAt = Infinity;
  #beatAt = Date.now();
  #stalled = false;
  #isCancelled = false;
  #stopped = false;

  constructor(seed: Envelope, willMark: boolean) {
    const { cancellationSignal, info } = this.#context;
    this.#envelope = seed;
    this.#willMark = willMark;
    if (!info.isLocal) {
      this.#starts.push(
        setTimeout(() => this.#watch(), WATCH_AFTER_MS),
        setTimeout(() => this.#backUp(), this.#quickMs),
      );
    }
    // Followers learn of earlier attempts from the details.
    if (seed.failures?.length) this.hurry(this.#quickMs);
    this.#schedule();
    whenAborted(cancellationSignal, () => this.#onSdkCancel());
    if (this.#host) whenAborted(this.#host.graceOver, this.#onGraceOver);
  }

  /**
   * Aborts on a cancel, at the end of the worker's grace, and when Temporal gives up an attempt that has not marked.
   * After the mark, being given up aborts it only if its workflow was terminated.
   */
  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  /** Whether it was a cancel that aborted `signal`. */
  get isCancelled(): boolean {
    return this.#isCancelled;
  }

  /** Changes the details, which the next beat carries. */
  update(changes: Envelope): void {
    this.#envelope = { ...this.#envelope, ...changes };
  }

  /** Brings the next beat forward, to `gapMs` after the last. */
  hurry(gapMs: number): void {
    const at = Math.max(Date.now() + SOON_MS, this.#beatAt + gapMs);
    if (at >= this.#urgentAt) return;
    this.#urgentAt = at;
    this.#schedule();
  }

  /** The time of the last beat, or else of the start. */
  get beatAt(): number {
    return this.#beatAt;
  }

  get envelope(): Envelope {
    return this.#envelope;
  }

  /** Changes the details, and waits for the server. It never rejects: each later beat carries them again. */
  async save(changes: Envelope): Promise<void> {
    if (this.#stopped) return;
    this.update(changes);
    if (this.#context.info.isLocal) return;
    this.#beat();
    const saving = this.#willMark ? this.#inFlight : this.#sendDirect(this.#envelope).catch(() => {});
    await Promise.all([saving, this.#backUp()]);
  }

  /** Leaves details for the next attempt. The SDK sends them with the failure that follows. */
  leave(changes: Envelope): void {
    this.#detailsForRetry = { ...this.#envelope, ...changes };
    if (!this.#context.info.isLocal) this.#context.heartbeat(this.#detailsForRetry);
  }

  /** Resolves once the server has the mark. The server refuses an attempt that it has given up, so that one cannot start. */
  async mark(mark: string): Promise<void> {
    if (this.#willMark) await this.#writeMark(mark);
    this.#marked = true;
    // The tool may block the event loop from its first line.
    await this.#backUp();
  }

  /** Whether Temporal has given this attempt up, so that its result would reach nobody. */
  async isLost(): Promise<boolean> {
    this.#checkForStall();
    if (this.#givenUp) return true;
    if (!this.#stalled && !this.#dropped && !this.signal.aborted) return false;
    const error = await this.#sendDirect(this.#envelope).catch((thrown: unknown) => thrown);
    const isUnanswered = error !== undefined && !(error instanceof ActivityCancelledError);
    return this.#givenUp || (this.#dropped && isUnanswered);
  }

  /**
   * Sends a marked attempt's result straight to the server, if the SDK may have dropped the attempt. After a stall,
   * the SDK may not have reported that yet. If the SDK sends it too, the server ignores the second.
   */
  async finish(ending: { result: unknown } | { error: unknown }): Promise<void> {
    this.#checkForStall();
    if (!this.#marked || this.#givenUp || !(this.#stalled || this.#dropped) || this.#context.info.isLocal) return;
    const { client, info } = this.#context;
    this.stop();
    await this.#inFlight;
    if (this.#detailsForRetry) await this.#sendDirect(this.#detailsForRetry).catch(() => {});
    await this.#request(() =>
      "result" in ending
        ? client.activity.complete(info.taskToken, ending.result, {
            serializationContext: serializationContextOf(info),
          })
        : client.activity.fail(info.taskToken, ending.error, { serializationContext: serializationContextOf(info) }),
    ).catch(() => {});
  }

  stop(): void {
    this.#stopped = true;
    for (const timer of [this.#timer, ...this.#starts]) clearTimeout(timer);
    this.#unwatch?.();
    this.#host?.release(this.#context);
    this.#host?.graceOver.removeEventListener("abort", this.#onGraceOver);
  }

  async #writeMark(mark: string): Promise<void> {
    while (this.#inFlight) await this.#inFlight;
    this.signal.throwIfAborted();
    this.#checkTimeToMark();
    if (this.#cannotMark) throw new Error(this.#cannotMark);
    const marking = this.#sendDirect({ ...this.#envelope, mark });
    this.#track(marking);
    await marking;
    this.#envelope = { ...this.#envelope, mark };
    this.#willMark = false;
    // The SDK has seen none of the beats so far, and counts its own timeout from the start.
    if (this.#beatAt > this.#startedAt) this.#beat();
    else this.#schedule();
  }

  #watch(): void {
    this.#unwatch = this.#host?.cancels.watch(this.#context, (standing) => {
      if (standing === this.#standing) return;
      this.#standing = standing;
      if (standing === "unwanted" && !this.signal.aborted) this.#beat();
      else this.#schedule();
    });
  }

  #schedule(): void {
    clearTimeout(this.#timer);
    if (!this.#isBeating()) return;
    const mayBeCancelled = this.#standing !== "wanted" && !this.signal.aborted;
    const paceMs = this.#willMark || this.#dropped || mayBeCancelled ? this.#quickMs : this.#regularMs;
    this.#timer = setTimeout(
      () => this.#beat(),
      Math.max(0, Math.min(this.#urgentAt, this.#beatAt + paceMs) - Date.now()),
    );
  }

  /** The server does not know of a local activity. */
  #isBeating(): boolean {
    return !this.#context.info.isLocal && !this.#givenUp && !this.#stopped;
  }

  #beat(): void {
    if (!this.#isBeating()) return;
    this.#checkForStall();
    this.#beatAt = Date.now();
    this.#urgentAt = Infinity;
    this.#schedule();
    void this.#backUp();
    if (!this.#inFlight) this.#checkTimeToMark();
    const isDirect = this.#dropped || (this.#willMark && !this.#cannotMark);
    if (!isDirect) this.#context.heartbeat(this.#envelope);
    else if (!this.#inFlight) this.#track(this.#sendDirect(this.#envelope));
  }

  /** Hands the details to the backup thread. It gets none before a mark, so that none of its beats can erase that. */
  async #backUp(): Promise<void> {
    if (this.#willMark || !this.#isBeating()) return;
    // A quick activity does not start the thread, unless it has an effect.
    if (!this.#marked && Date.now() - this.#startedAt < this.#quickMs / 2) return;
    const lateAt = this.#beatAt + this.#regularMs + (this.#timeoutMs - this.#regularMs) / 4;
    await this.#host?.backUp(this.#context, { envelope: this.#envelope, lateAt, repeats: this.#marked });
  }

  #checkTimeToMark(): void {
    const isLate = Date.now() - this.#startedAt > this.#timeoutMs + SDK_MARGIN_MS;
    if (this.#willMark && isLate) this.#cannotMark ??= "Loading and checking the tool took too long.";
  }

  #checkForStall(): void {
    this.#stalled ||= Date.now() - this.#beatAt > (this.#timeoutMs + this.#regularMs) / 2;
  }

  #track(sending: Promise<void>): void {
    this.#inFlight = sending
      .catch(() => {
        // A heartbeat that got no answer may still be on its way.
        this.#cannotMark ??= "Temporal did not answer a heartbeat.";
      })
      .then(() => {
        this.#inFlight = undefined;
      });
  }

  async #sendDirect(envelope: Envelope): Promise<void> {
    const { client, info } = this.#context;
    try {
      await this.#request(() =>
        client.activity.heartbeat(info.taskToken, envelope, { serializationContext: serializationContextOf(info) }),
      );
    } catch (error) {
      if (error instanceof ActivityCancelledError) this.#onCancel();
      if (error instanceof ActivityNotFoundError) this.#onGivenUp();
      throw error;
    }
  }

  /** Sends a request with a deadline, because the worker's connection ignores an abort signal. */
  #request<T>(send: () => Promise<T>): Promise<T> {
    return this.#context.client.withDeadline(Date.now() + RPC_MS, send);
  }

  #onCancel(): void {
    this.#isCancelled ||= !this.signal.aborted;
    this.#abort("It was cancelled.");
  }

  #onSdkCancel(): void {
    const { cancellationSignal, cancellationDetails: why } = this.#context;
    if (why?.cancelRequested) this.#onCancel();
    else if (why?.workerShutdown || cancellationSignal.reason?.message === "WORKER_SHUTDOWN") this.#onGraceOver();
    else if (this.#marked && (why?.notFound || why?.timedOut)) this.#dropped = true;
    else this.#abort(GIVEN_UP);
    // Only the server can say whether it has given the attempt up too.
    if (this.#dropped) this.#beat();
  }

  #onGivenUp(): void {
    if (this.#givenUp) return;
    this.#givenUp = true;
    this.#host?.release(this.#context);
    if (!this.#marked) this.#abort(GIVEN_UP);
    else if (!this.#stopped) void this.#abortIfTerminated();
  }

  /** Asks about the workflow's latest run, since a reset terminates the old run and still wants the outcome. */
  async #abortIfTerminated(): Promise<void> {
    const { client, info } = this.#context;
    const handle = client.workflow.getHandle(info.workflowExecution?.workflowId ?? "");
    const workflow = await this.#request(() => handle.describe()).catch(() => undefined);
    if (workflow?.status.name === "TERMINATED") this.#abort("Its workflow was terminated.");
  }

  #abort(why: string): void {
    this.#controller.abort(new DOMException(why, "AbortError"));
  }
}

function whenAborted(signal: AbortSignal, listener: () => void): void {
  if (signal.aborted) listener();
  else signal.addEventListener("abort", listener);
}

/** What the heartbeats of an activity need from its worker. */
export interface HeartbeatHost {
  /** Aborts at the end of the shutdown grace. The SDK cancels an activity only once, so it may not say so itself. */
  graceOver: AbortSignal;
  cancels: CancelWatch;
  /** Has a heartbeat sent from another thread, unless this is called again in time. It never rejects. */
  backUp(context: Context, backup: Backup): Promise<void>;
  release(context: Context): void;
}

export interface Backup {
  envelope: Envelope;
  lateAt: number;
  /** Without it there is one heartbeat, in place of the late one, so a worker that hangs still loses the attempt soon. */
  repeats: boolean;
}

/** Each running activity's host. The worker's interceptor fills it in. */
export const heartbeatHosts = new WeakMap<Context, HeartbeatHost>();
