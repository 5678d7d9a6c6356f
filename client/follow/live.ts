import { Deadline } from "../../core/base/abort.ts";
import type { JournalPage } from "../../core/wire/conversation.ts";
import { FRAME_MS, LEASE_MS, REPEAT_MS } from "../../core/wire/followers.ts";
import type { Frame } from "../../core/wire/model.ts";
import type { Address } from "../connection/link.ts";
import { sleep } from "../connection/rpc.ts";
import { Changes } from "../connection/watcher.ts";
import { type Activity, activitiesOf, activityOfChild } from "./activities.ts";
import { Draft } from "./draft.ts";

const PAUSE_MS = { dueText: 40, quietText: 150, calls: 200, longCalls: 1000, children: 400 };
/** The time after one frame in which polls look for the next. It begins early, so that they catch up with the frames. */
const DUE_MS = { from: FRAME_MS - 25, to: FRAME_MS + 150 };
/** The pause between polls for calls grows with this share of the time for which they have run. */
const CALLS_PAUSE_SHARE = 0.1;
/** After this long with nothing from Redis, polls take over. */
const REDIS_SILENT_MS = 2 * REPEAT_MS;
const RENEW_MS = LEASE_MS - 1500;

interface Listener {
  onChange(): void;
  /** Asks for a query that takes the lease. */
  renewLease(): void;
}

/** The streamed text and progress of a conversation's running activities, from heartbeats and Redis. Best effort. */
export class Live {
  draft: Draft | undefined;
  calls: readonly Activity[] = [];
  childCalls: readonly Activity[] = [];
  running: Pick<JournalPage, "writing" | "calling" | "children"> = {};
  readonly #address: Address;
  readonly #listener: Listener;
  readonly #started = new Changes();
  #movedAt = 0;
  #heardAt = 0;
  #trackedAt = 0;
  #leasedAt = 0;

  constructor(address: Address, signal: AbortSignal, listener: Listener) {
    this.#address = address;
    this.#listener = listener;
    const unsubscribe = address.session.stores.live?.subscribe(address.workflowId, (frame) => {
      this.#addFrame(frame as unknown as Frame);
      // A gap that lasts is too far back for Redis to fill.
      if (!this.draft?.hasGap) this.#heardAt = Date.now();
    });
    signal.addEventListener("abort", () => unsubscribe?.());
    this.#pollWhileRunning(signal).catch(() => {});
    this.#pollChildren(signal).catch(() => {});
  }

  /** The feed calls this after each read of the journal, with what is running now. */
  track({ writing, calling, children }: Live["running"]): void {
    // Redis gets some time to bring a new step's first frame.
    if (writing !== this.running.writing && this.#address.session.stores.live) this.#heardAt = Date.now();
    this.#trackedAt = Date.now();
    this.running = { writing, calling, children };
    this.#started.notify();
  }

  /** The `follows` of the feed's next query: set if the text must come in heartbeats. */
  takeLease(): true | undefined {
    const hasRedis = this.#address.session.stores.live !== undefined;
    if (hasRedis && (!this.#hasText() || this.#isOnRedis())) return undefined;
    this.#leasedAt = Date.now();
    return true;
  }

  #hasText(): boolean {
    return this.draft !== undefined && this.draft.origin.at === this.running.writing;
  }

  #isOnRedis(): boolean {
    return Date.now() - this.#heardAt < REDIS_SILENT_MS;
  }

  async #pollWhileRunning(signal: AbortSignal): Promise<void> {
    for (;;) {
      while (this.running.writing === undefined && !this.running.calling) {
        await this.#started.after(this.#started.count, signal);
      }
      await this.#pause(signal);
      const { writing, calling } = this.running;
      const isOnRedis = this.#isOnRedis() && this.#address.session.stores.live?.up && !this.draft?.hasGap;
      if (calling || (writing !== undefined && !isOnRedis)) await this.#poll(signal).catch(() => {});
      // A step that has written nothing may be waiting for a worker, for any length of time.
      const isDue = this.#hasText() && !this.#isOnRedis() && Date.now() - this.#leasedAt > RENEW_MS;
      if (isDue && this.takeLease()) this.#listener.renewLease();
    }
  }

  /** The long pause between polls for calls ends early when the model's step begins. */
  async #pause(signal: AbortSignal): Promise<void> {
    if (this.running.writing !== undefined) {
      const quietMs = Date.now() - this.#movedAt;
      return sleep(
        quietMs > DUE_MS.to ? PAUSE_MS.quietText : Math.max(PAUSE_MS.dueText, DUE_MS.from - quietMs),
        signal,
      );
    }
    const ms = Math.max(PAUSE_MS.calls, (Date.now() - this.#trackedAt) * CALLS_PAUSE_SHARE);
    const pause = new Deadline(signal).in(Math.min(ms, PAUSE_MS.longCalls), () => undefined);
    while (!pause.signal.aborted && this.running.writing === undefined) {
      await this.#started.after(this.#started.count, pause.signal).catch(() => {});
    }
    pause.clear();
    signal.throwIfAborted();
  }

  async #poll(signal: AbortSignal): Promise<void> {
    const activities = await activitiesOf(this.#address, signal);
    for (const { frame, attempt } of activities) if (frame) this.#addFrame(ofAttempt(frame, attempt));
    this.calls = activities.filter(({ frame }) => !frame);
    if (this.calls.length > 0) this.#listener.onChange();
  }

  async #pollChildren(signal: AbortSignal): Promise<void> {
    for (;;) {
      while (!this.running.children?.length) await this.#started.after(this.#started.count, signal);
      const polls = this.running.children.map((child) => activityOfChild(this.#address, child, signal).catch(() => []));
      this.childCalls = (await Promise.all(polls)).flat();
      this.#listener.onChange();
      await sleep(PAUSE_MS.children, signal);
    }
  }

  #addFrame(frame: Frame): void {
    const lengthOf = (draft?: Draft): number => (draft ? draft.text.known.length + draft.reasoning.known.length : 0);
    const [before, length] = [this.draft, lengthOf(this.draft)];
    this.draft = Draft.with(before, frame);
    if (this.draft === before && lengthOf(before) === length) return;
    this.#movedAt = Date.now();
    this.#listener.onChange();
  }
}

/** The server goes on showing a failed attempt's details under the next attempt. */
function ofAttempt(frame: Frame, attempt: number): Frame {
  return attempt > frame.attempt ? { ...frame, attempt, text: [0, ""], reasoning: [0, ""] } : frame;
}
