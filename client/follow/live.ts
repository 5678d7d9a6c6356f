import { Deadline } from "../../core/base/abort.ts";
import type { JournalPage } from "../../core/wire/conversation.ts";
import type { Frame } from "../../core/wire/model.ts";
import type { Address } from "../connection/link.ts";
import { sleep } from "../connection/rpc.ts";
import { Changes } from "../connection/watcher.ts";
import { type Activity, activitiesOf, activityOfChild } from "./activities.ts";
import { Draft } from "./draft.ts";

const PAUSE_MS = { text: 25, quietText: 150, calls: 200, children: 400 };
/** After this long with no new text, polls slow down. After this long with nothing from Redis, polls take over. */
const QUIET_MS = 1000;

/** The streamed text and progress of a conversation's running activities, from heartbeats and Redis. Best effort. */
export class Live {
  draft: Draft | undefined;
  calls: readonly Activity[] = [];
  childCalls: readonly Activity[] = [];
  running: Pick<JournalPage, "writing" | "calling" | "children"> = {};
  readonly #address: Address;
  readonly #onChange: () => void;
  readonly #started = new Changes();
  #movedAt = 0;
  #heardAt = 0;

  constructor(address: Address, signal: AbortSignal, onChange: () => void) {
    this.#address = address;
    this.#onChange = onChange;
    const unsubscribe = address.session.stores.live?.subscribe(address.workflowId, (frame) => {
      this.#heardAt = Date.now();
      this.#addFrame(frame as unknown as Frame);
    });
    signal.addEventListener("abort", () => unsubscribe?.());
    this.#pollWhileRunning(signal).catch(() => {});
    this.#pollChildren(signal).catch(() => {});
  }

  /** The feed calls this after each read of the journal, with what is running now. */
  track({ writing, calling, children }: Live["running"]): void {
    if (writing !== this.running.writing) this.#movedAt = Date.now();
    this.running = { writing, calling, children };
    this.#started.notify();
  }

  async #pollWhileRunning(signal: AbortSignal): Promise<void> {
    for (;;) {
      while (this.running.writing === undefined && !this.running.calling) {
        await this.#started.after(this.#started.count, signal);
      }
      await this.#pause(signal);
      const isOnRedis = Date.now() - this.#heardAt < QUIET_MS && !this.draft?.hasGap;
      const { writing, calling } = this.running;
      if (calling || (writing !== undefined && !isOnRedis)) await this.#poll(signal).catch(() => {});
    }
  }

  /** The long pause between polls for calls ends early when the model's step begins. */
  async #pause(signal: AbortSignal): Promise<void> {
    if (this.running.writing !== undefined) {
      const isFlowing = Date.now() - this.#movedAt < QUIET_MS && !this.#address.session.stores.live?.up;
      return sleep(isFlowing ? PAUSE_MS.text : PAUSE_MS.quietText, signal);
    }
    const pause = new Deadline(signal).in(PAUSE_MS.calls, () => undefined);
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
    if (this.calls.length > 0) this.#onChange();
  }

  async #pollChildren(signal: AbortSignal): Promise<void> {
    for (;;) {
      while (!this.running.children?.length) await this.#started.after(this.#started.count, signal);
      const polls = this.running.children.map((child) => activityOfChild(this.#address, child, signal).catch(() => []));
      this.childCalls = (await Promise.all(polls)).flat();
      this.#onChange();
      await sleep(PAUSE_MS.children, signal);
    }
  }

  #addFrame(frame: Frame): void {
    const lengthOf = (draft?: Draft): number => (draft ? draft.text.known.length + draft.reasoning.known.length : 0);
    const [before, length] = [this.draft, lengthOf(this.draft)];
    this.draft = Draft.with(before, frame);
    if (this.draft === before && lengthOf(before) === length) return;
    this.#movedAt = Date.now();
    this.#onChange();
  }
}

/** The server goes on showing a failed attempt's details under the next attempt. */
function ofAttempt(frame: Frame, attempt: number): Frame {
  return attempt > frame.attempt ? { ...frame, attempt, text: [0, ""], reasoning: [0, ""] } : frame;
}
