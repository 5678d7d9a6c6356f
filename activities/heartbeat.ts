import { Context } from "@temporalio/activity";
import { ActivityCancelledError, ActivityNotFoundError } from "@temporalio/client";
import type { Envelope } from "../core/wire/activities.ts";

/** A cancel reaches an activity only in the answer to a heartbeat. */
const INTERVAL_MS = 900;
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
 */
export class Heartbeat {
  readonly #context = Context.current();
  readonly #host = heartbeatHosts.get(this.#context);
  readonly #onGraceOver = (): void => this.#abort("The worker shut down.");
  readonly #controller = new AbortController();
  readonly #interval: NodeJS.Timeout;
  readonly #startedAt = Date.now();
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
  #soon: NodeJS.Timeout | undefined;
  #beatAt = Date.now();
  #stalled = false;
  #stopped = false;

  constructor(seed: Envelope, willMark: boolean) {
    const { cancellationSignal, info } = this.#context;
    this.#envelope = seed;
    this.#willMark = willMark;
    this.#interval = setInterval(() => this.#beat(), Math.min(INTERVAL_MS, (info.heartbeatTimeoutMs || Infinity) / 4));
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

  /** Changes the details. Without `soon`, they wait for the next regular beat. */
  update(changes: Envelope, { soon }: { soon: boolean }): void {
    this.#envelope = { ...this.#envelope, ...changes };
    if (soon && !this.#stopped) this.#soon ??= setTimeout(() => this.#beat(), SOON_MS);
  }

  get envelope(): Envelope {
    return this.#envelope;
  }

  /** Changes the details, and waits for the server. It never rejects: each later beat carries them again. */
  async save(changes: Envelope): Promise<void> {
    if (this.#stopped) return;
    this.update(changes, { soon: false });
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
        ? client.activity.complete(info.taskToken, ending.result)
        : client.activity.fail(info.taskToken, ending.error),
    ).catch(() => {});
  }

  stop(): void {
    this.#stopped = true;
    clearInterval(this.#interval);
    clearTimeout(this.#soon);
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
    this.#beat();
  }

  #beat(): void {
    clearTimeout(this.#soon);
    this.#soon = undefined;
    // The server does not know of a local activity.
    if (this.#context.info.isLocal || this.#givenUp || this.#stopped) return;
    this.#checkForStall();
    void this.#backUp();
    if (!this.#inFlight) this.#checkTimeToMark();
    const isDirect = this.#dropped || (this.#willMark && !this.#cannotMark);
    if (!isDirect) this.#context.heartbeat(this.#envelope);
    else if (!this.#inFlight) this.#track(this.#sendDirect(this.#envelope));
  }

  /** Hands the details to the backup thread. That starts only after the mark, so that none of its beats can erase it. */
  async #backUp(): Promise<void> {
    if (this.#marked && !this.#givenUp && !this.#stopped) await this.#host?.backUp(this.#context, this.#envelope);
  }

  #checkTimeToMark(): void {
    const isLate = Date.now() - this.#startedAt > (this.#context.info.heartbeatTimeoutMs ?? 0) + SDK_MARGIN_MS;
    if (this.#willMark && isLate) this.#cannotMark ??= "Loading and checking the tool took too long.";
  }

  #checkForStall(): void {
    this.#stalled ||= Date.now() - this.#beatAt > (this.#context.info.heartbeatTimeoutMs ?? 0) / 2;
    this.#beatAt = Date.now();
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
      await this.#request(() => client.activity.heartbeat(info.taskToken, envelope));
    } catch (error) {
      if (error instanceof ActivityCancelledError) this.#abort("It was cancelled.");
      if (error instanceof ActivityNotFoundError) this.#onGivenUp();
      throw error;
    }
  }

  /** Sends a request with a deadline, because the worker's connection ignores an abort signal. */
  #request<T>(send: () => Promise<T>): Promise<T> {
    return this.#context.client.withDeadline(Date.now() + RPC_MS, send);
  }

  #onSdkCancel(): void {
    const { cancellationSignal, cancellationDetails: why } = this.#context;
    if (why?.cancelRequested) this.#abort("It was cancelled.");
    else if (why?.workerShutdown || cancellationSignal.reason?.message === "WORKER_SHUTDOWN") this.#onGraceOver();
    else if (this.#marked && (why?.notFound || why?.timedOut)) this.#dropped = true;
    else this.#abort(GIVEN_UP);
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
  /** Has these details sent as heartbeats from another thread, if the next call of this is late. It never rejects. */
  backUp(context: Context, envelope: Envelope): Promise<void>;
  release(context: Context): void;
}

/** Each running activity's host. The worker's interceptor fills it in. */
export const heartbeatHosts = new WeakMap<Context, HeartbeatHost>();
