import type { Transcript } from "../../http/schemas.ts";
import type { GatewayEvent } from "../../schemas.ts";
import { EMPTY_THREAD, type Thread, threadAfter } from "../state/thread.ts";
import { type Address, type Api, type ApiError, apiErrorOf, pathOf } from "./api.ts";
import { backoffMs, pause, retryNow } from "./pause.ts";
import { readStream } from "./stream.ts";

export interface Following {
  thread: Thread;
  /** `absent` until the first message has arrived. */
  phase: "loading" | "absent" | "open" | "ended";
  workflowId?: string;
  /** Why it is not connected. It stays unset if a stream reconnects at the first try. */
  problem?: ApiError | undefined;
}

interface Listeners {
  onChange(newEvents: readonly GatewayEvent[]): void;
  /** Hears of the queue each time that the transcript is read. */
  onQueued(queued: Transcript["queued"]): void;
}

/** A stream that lasted this long resets the backoff. */
const STEADY_MS = 2000;

/** Keeps one conversation current, through any outage: it reads the transcript, then follows from its cursor. */
export class Follower {
  state: Following;
  readonly #api: Api;
  readonly #path: string;
  readonly #listeners: Listeners;
  #mayExist: boolean;

  constructor(api: Api, address: Address & { isNew: boolean }, listeners: Listeners) {
    this.#api = api;
    this.#path = pathOf(address);
    this.#listeners = listeners;
    this.#mayExist = !address.isNew;
    this.state = { thread: EMPTY_THREAD, phase: address.isNew ? "absent" : "loading" };
  }

  async run(signal: AbortSignal): Promise<void> {
    for (let failures = 0; !signal.aborted && this.state.phase !== "ended"; ) {
      const startedAt = Date.now();
      try {
        await this.#step(signal);
        failures = 0;
      } catch (thrown) {
        const error = apiErrorOf(thrown);
        if (signal.aborted || error.needsSignIn) return;
        if (error.code === "ended") return this.#set({ phase: "ended", problem: undefined });
        if (Date.now() - startedAt > STEADY_MS && !this.state.problem) failures = 0;
        // After an operator's reset, or once Temporal has dropped the conversation, the cursor is void.
        if (/^(reset|invalid_input|not_found)$/.test(error.code)) this.#startOver();
        if (failures > 0 || this.state.phase !== "open") this.#set({ problem: error });
        await pause(backoffMs(failures++, error), signal);
      }
    }
  }

  /** The gateway has no such conversation, and nothing was sent after it said so. */
  get isGone(): boolean {
    return this.state.phase === "absent" && !this.#mayExist;
  }

  /** A message has been accepted or withdrawn, so the conversation exists. */
  noteSent(): void {
    this.#mayExist = true;
    if (this.state.phase !== "open" || this.state.problem) retryNow();
  }

  async #step(signal: AbortSignal): Promise<void> {
    if (this.state.phase === "open") return document.hidden ? pause(Infinity, signal) : this.#stream(signal);
    if (this.isGone) return pause(Infinity, signal);
    return this.#load(signal);
  }

  async #load(signal: AbortSignal): Promise<void> {
    this.#mayExist = false;
    let thread = EMPTY_THREAD;
    try {
      for (let page: Transcript | undefined; !page || page.more; ) {
        const query = thread.cursor ? `?after=${encodeURIComponent(thread.cursor)}` : "";
        page = await this.#api.get<Transcript>(this.#path + query, signal);
        thread = { ...threadAfter(thread, page.events), cursor: page.cursor };
        if (page.more) continue;
        this.#listeners.onQueued(page.queued);
        this.#set({ thread, phase: "open", workflowId: page.workflowId, problem: undefined });
      }
    } catch (error) {
      if (apiErrorOf(error).code === "not_found") return this.#set({ phase: "absent", problem: undefined });
      this.#mayExist = true;
      throw error;
    }
  }

  async #stream(signal: AbortSignal): Promise<void> {
    const hidden = new AbortController();
    const onEvents = (events: GatewayEvent[]): void => {
      if (events.length > 0 || this.state.problem) {
        this.#set({ thread: threadAfter(this.state.thread, events), problem: undefined }, events);
      }
      // Over HTTP/1.1 a browser has six connections to a host, which tabs that nobody looks at must not use up.
      if (document.hidden) hidden.abort();
    };
    const reading = { cursor: this.state.thread.cursor, signal: AbortSignal.any([signal, hidden.signal]), onEvents };
    await readStream(this.#api, `${this.#path}/events`, reading).catch((error: unknown) => {
      if (!hidden.signal.aborted) throw error;
    });
  }

  #startOver(): void {
    if (this.state.phase === "open") this.#set({ thread: EMPTY_THREAD, phase: "loading" });
  }

  #set(change: Partial<Following>, newEvents: readonly GatewayEvent[] = []): void {
    this.state = { ...this.state, ...change };
    this.#listeners.onChange(newEvents);
  }
}
