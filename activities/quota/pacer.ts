import { setTimeout as delay } from "node:timers/promises";
import { causeOf } from "../../core/base/text.ts";
import type { Quota } from "../../core/define/model.ts";
import { type ModelQueue, type Permit, PRIORITIES, type Priority } from "../../core/wire/quota.ts";
import { instruments } from "../../telemetry/instruments.ts";
import { isNewer } from "./learned-rate.ts";
import { Pace } from "./pace.ts";
import type { QueueServer, WaitingRequest } from "./server.ts";

/** The longest that a request holds a worker slot for its place. For any longer it goes to the queue. */
const HOLD_MS = 1000;
/** A queue whose poll has had no answer for this long is empty. */
const EMPTY_AFTER_MS = 250;
/** The most polls that are added while a poll takes longer than the time between two places. */
const EXTRA_POLLS = 4;
/** After this many live requests in a row, a batch one goes first. */
const LIVE_RUN = 9;
/** How often the fleet's state is read: while requests are being paced, and otherwise. */
const SYNC_MS = { busy: 1000, idle: 15_000 };
/** The longest that a request waits for the fleet's state to be read. */
const READ_MS = 200;
const BACKLOG_MS = 5000;
/** How long the queues are still polled after the last sign of a request in them. */
const LINGER_MS = 30_000;
/** Two requests are kept this share of their spacing apart, however close their workflow tasks brought them. */
const LEAST_GAP = 0.97;
const TICK_MS = 20;

interface Lane {
  isEmpty: boolean;
  polling?: Promise<void> | undefined;
}

/**
 * Paces one worker's requests to one model. A request that would have to wait is sent to Temporal's queues, and this
 * grants their permits at the pace. While the model has no quota and is not throttled, it only looks in now and then.
 */
export class Pacer {
  readonly pace: Pace;
  readonly #name: string;
  readonly #label: string;
  readonly #closing: AbortSignal;
  readonly #lanes: Record<Priority, Lane> = { live: { isEmpty: true }, batch: { isEmpty: true } };
  #server: QueueServer | undefined;
  #warn: (message: string) => void = () => {};
  #isServing = false;
  #wake: () => void = () => {};
  #busyAt = 0;
  #syncedAt = 0;
  #backlogAt = 0;
  #liveRun = 0;
  readonly #extraPolls: Record<Priority, number> = { live: 0, batch: 0 };
  readonly #held: Record<Priority, number> = { live: 0, batch: 0 };
  #catchingUp: Promise<void> | undefined;
  #sendAt = 0;

  constructor({ name, label, quota }: { name: string; label: string; quota: Quota }, closing: AbortSignal) {
    this.pace = new Pace(quota);
    this.#name = name;
    this.#label = label;
    this.#closing = closing;
  }

  get queue(): ModelQueue {
    return { name: this.#name, ...(this.pace.learned.record.rate !== undefined && { learned: true }) };
  }

  get hasBatchBacklog(): boolean {
    return this.pace.isOn && !this.#lanes.batch.isEmpty;
  }

  /** Resolves once it knows what the other workers have learned, and goes on until the worker closes. */
  async start(server: QueueServer, warn: (message: string) => void): Promise<void> {
    this.#server = server;
    this.#warn = warn;
    await this.#sync(server);
    void this.#keepInSync(server);
  }

  /** Resolves once the pace can be trusted: after a rest other workers may have come, and a first burst takes judging. */
  async ready(): Promise<void> {
    const now = Date.now();
    const hasRested = this.pace.isOn && now - this.#busyAt >= LINGER_MS;
    if (this.pace.isOn) this.#busyAt = now;
    this.update();
    if (this.#server && (hasRested || this.pace.learned.isUnsure(now)))
      this.#catchingUp ??= this.#catchUp(this.#server);
    await this.#catchingUp;
  }

  /** A permit for a request that need not queue: nothing of its priority or higher waits, and its place is near. */
  admit(priority: Priority, tokens: number): Permit | undefined {
    const { pace } = this;
    const now = Date.now();
    const { live, batch } = this.#lanes;
    const isNext = live.isEmpty && (batch.isEmpty || (priority === "live" && this.#liveRun < LIVE_RUN));
    // A live request goes ahead of the place that it takes, and the requests behind it make up for that.
    const earlyMs = priority === "live" ? pace.spacingMs : 0;
    const holdMs = pace.nextAt - now - earlyMs + earlyMs / pace.workers;
    if (!isNext || !pace.hasRoom || holdMs > HOLD_MS) return undefined;
    const { charged, waitMs } = this.#take(priority, tokens);
    return { charged, waitMs: Math.max(0, waitMs - earlyMs) };
  }

  /** Whether so many permits have come back at once, as after busy workers held them up, that one more must queue again. */
  get isCrowded(): boolean {
    return this.#held.batch >= 2 && (this.#held.batch + 1) * this.#gapMs > HOLD_MS;
  }

  /** Keeps a request apart from the last. A live one goes first. */
  async space(priority: Priority): Promise<void> {
    const deadline = Date.now() + HOLD_MS;
    const held = this.#held;
    held[priority] += 1;
    while (Date.now() < deadline && (Date.now() < this.#sendAt || (priority === "batch" && held.live > 0)))
      await delay(Math.min(Math.max(1, this.#sendAt - Date.now()), TICK_MS));
    held[priority] -= 1;
    this.#sendAt = Date.now() + this.#gapMs;
  }

  /** Brings the pace up to date with what requests have shown. */
  update(): void {
    const { pace } = this;
    const now = Date.now();
    const before = pace.learned.record;
    pace.learned.update(now, pace.workers);
    const isBusy = pace.learned.wasJustThrottled(now) || now - this.#busyAt < LINGER_MS;
    if (pace.learned.record !== before || (isBusy && now - this.#syncedAt > SYNC_MS.busy)) this.#wake();
    if (this.#server && !this.#isServing && this.#isWanted()) void this.#serve(this.#server);
  }

  get #gapMs(): number {
    return (LEAST_GAP * this.pace.spacingMs) / this.pace.workers;
  }

  async #catchUp(server: QueueServer): Promise<void> {
    await Promise.race([this.#sync(server), this.#pause(READ_MS)]);
    while (this.pace.learned.isUnsure(Date.now())) {
      this.#wake();
      await this.#pause(READ_MS);
    }
    this.#catchingUp = undefined;
  }

  #isWanted(): boolean {
    return !this.#closing.aborted && (this.pace.isOn || Date.now() - this.#busyAt < LINGER_MS);
  }

  async #keepInSync(server: QueueServer): Promise<void> {
    while (!this.#closing.aborted) {
      const isBusy = this.pace.learned.record.rate !== undefined || Date.now() - this.#busyAt < LINGER_MS;
      await new Promise<void>((resolve) => {
        this.#wake = resolve;
        setTimeout(resolve, isBusy ? SYNC_MS.busy : SYNC_MS.idle).unref();
      });
      if (!this.#closing.aborted) await this.#sync(server);
    }
  }

  /** If Temporal does not answer, the worker goes on with what it knows. */
  async #sync(server: QueueServer): Promise<void> {
    const { learned } = this.pace;
    this.#syncedAt = Date.now();
    const [fleet] = await Promise.all([server.readFleet().catch(() => {}), this.#readBacklog(server)]);
    if (fleet) this.pace.workers = fleet.workers;
    if (fleet?.record) learned.adopt(fleet.record, Date.now());
    this.update();
    const { record } = learned;
    if (record.changedAt === 0) return;
    instruments()?.learnedRate.record((record.rate ?? 0) * 60, { model: this.#label });
    if (!fleet || (fleet.record && !isNewer(record, fleet.record))) return;
    await server.share(record).catch((error: unknown) => {
      if (this.#closing.aborted) return;
      this.#warn(`The rate that ${this.#label} takes could not be shared with other workers: ${causeOf(error)}`);
      this.#warn = () => {};
    });
  }

  /** This also finds the requests that still wait after a deploy has removed the quota. */
  async #readBacklog(server: QueueServer): Promise<void> {
    if (Date.now() - this.#backlogAt < BACKLOG_MS) return;
    this.#backlogAt = Date.now();
    for (const [index, count] of (await server.backlogs().catch(() => [])).entries()) {
      if (count > 0) this.#busyAt = Date.now();
      if (this.#isWanted())
        instruments()?.quotaWaiting.record(count, { model: this.#label, priority: PRIORITIES[index] });
    }
  }

  /** Polls only when a place is free, so that the order of the queue is decided at the last moment. */
  async #serve(server: QueueServer): Promise<void> {
    this.#isServing = true;
    let attending: Promise<void> | undefined;
    while (this.#isWanted()) {
      attending ??= server
        .attend()
        .catch(() => this.#pause(SYNC_MS.busy))
        .finally(() => {
          attending = undefined;
        });
      const dueMs = this.pace.hasRoom ? this.pace.nextAt - Date.now() : TICK_MS;
      if (dueMs > 0) await Promise.race([attending, this.#pause(Math.min(dueMs, SYNC_MS.busy))]);
      else await this.#grantNext(server, attending);
    }
    this.#isServing = false;
  }

  /** Resolves once a permit is granted or a poll has ended. A poll that is still open grants its permit when it comes. */
  async #grantNext(server: QueueServer, attending: Promise<void>): Promise<void> {
    const polls = [attending];
    for (const priority of this.#liveRun < LIVE_RUN ? PRIORITIES : PRIORITIES.toReversed()) {
      const lane = this.#lanes[priority];
      lane.polling ??= this.#poll(server, priority);
      polls.push(lane.polling);
      if (lane.isEmpty) continue;
      const wanted = Math.min(EXTRA_POLLS, this.pace.missed(Date.now()));
      while (this.#extraPolls[priority] < wanted) void this.#pollOnce(server, priority);
      if (await Promise.race([...polls.map((poll) => poll.then(() => true)), this.#pause(EMPTY_AFTER_MS)])) return;
      lane.isEmpty = true;
    }
    await Promise.race(polls);
  }

  /** An empty queue always has a poll open, or requests that skip it could keep those that join it waiting for ever. */
  async #poll(server: QueueServer, priority: Priority): Promise<void> {
    let request: WaitingRequest | undefined;
    while (!request && this.#isWanted()) {
      request = await server.next(priority).catch(() => this.#pause(SYNC_MS.busy));
      this.#lanes[priority].isEmpty = true;
    }
    this.#lanes[priority] = { isEmpty: !request };
    if (request) this.#grant(priority, request);
  }

  async #pollOnce(server: QueueServer, priority: Priority): Promise<void> {
    this.#extraPolls[priority] += 1;
    const request = await server.next(priority).catch(() => this.#pause(SYNC_MS.busy));
    this.#extraPolls[priority] -= 1;
    if (request) this.#grant(priority, request);
  }

  #grant(priority: Priority, { tokens, scheduledAt, grant }: WaitingRequest): void {
    const now = Date.now();
    this.#busyAt = now;
    const permit = this.#take(priority, tokens);
    if (this.pace.learned.isDown(now)) permit.down = true;
    const seconds = Math.max(0, now + permit.waitMs - scheduledAt) / 1000;
    instruments()?.quotaSeconds.record(seconds, { model: this.#label, priority });
    // Its turn may have been cancelled. If the answer is only lost, Temporal queues the request again.
    grant(permit).catch(() => {});
  }

  #take(priority: Priority, tokens: number): Permit {
    this.#liveRun = priority === "live" ? this.#liveRun + 1 : 0;
    return this.pace.take(tokens, Date.now());
  }

  #pause(ms: number): Promise<undefined> {
    return delay(ms, undefined, { ref: false });
  }
}
