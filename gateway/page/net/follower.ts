import type { Transcript } from "../../http/schemas.ts";
import type { GatewayEvent } from "../../schemas.ts";
import { callsOf, EMPTY_THREAD, type Thread, threadAfter } from "../state/thread.ts";
import { type Address, type Api, type ApiError, apiErrorOf, pathOf } from "./api.ts";
import { backoffMs, pause, retryNow } from "./pause.ts";
import { readStream } from "./stream.ts";

export interface Following {
  thread: Thread;
  /** `absent` until the first message has arrived. */
  phase: "loading" | "absent" | "open" | "ended";
  workflowId?: string;
  /** Set while there are turns before the thread's first: the cursor to read back from. */
  earlier?: string | undefined;
  /** The agent that had the conversation when it was loaded. */
  speaker?: string | undefined;
  /** Why it is not connected. It stays unset if a stream reconnects at the first try. */
  problem?: ApiError | undefined;
}

interface Listeners {
  onChange(newEvents: readonly GatewayEvent[]): void;
  /** Hears of the queue each time that the conversation is loaded. */
  onLoaded(queued: Transcript["queued"], thread: Thread): void;
}

/** A stream that lasted this long resets the backoff. */
const STEADY_MS = 2000;
const TURNS_AT_ONCE = 20;

/** Keeps one conversation current, through any outage: it reads the last turns, then follows from their cursor. */
export class Follower {
  state: Following;
  readonly #api: Api;
  readonly #path: string;
  readonly #listeners: Listeners;
  #mayExist: boolean;
  /** All that the thread is made from, so that it can be made again with earlier events in front. */
  #events: GatewayEvent[] = [];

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

  /** Puts some more turns in front of the thread. */
  async loadEarlier(): Promise<void> {
    const { earlier: before } = this.state;
    if (before === undefined) return;
    const { events, earlier } = await this.#readTurns(before);
    // The conversation may have been loaded again meanwhile.
    if (this.state.earlier !== before) return;
    this.#events = [...events, ...this.#events];
    this.#set({ thread: { ...threadAfter(EMPTY_THREAD, this.#events), cursor: this.state.thread.cursor }, earlier });
  }

  /** The turns just before a cursor, or else the last ones, however many pages they take. */
  async #readTurns(before: string | undefined, signal?: AbortSignal): Promise<Transcript> {
    const read = (from: Record<string, string>): Promise<Transcript> =>
      this.#api.get(`${this.#path}?${new URLSearchParams({ ...from, ...(before && { before }) })}`, signal);
    const first = await read({ last: `${TURNS_AT_ONCE}` });
    let page = first;
    const events = [...page.events];
    while (page.more && page.cursor) {
      page = await read({ after: page.cursor });
      events.push(...page.events);
    }
    return { ...page, events, earlier: first.earlier, speaker: first.speaker };
  }

  async #step(signal: AbortSignal): Promise<void> {
    if (this.state.phase === "open") return document.hidden ? pause(Infinity, signal) : this.#stream(signal);
    if (this.isGone) return pause(Infinity, signal);
    return this.#load(signal);
  }

  async #load(signal: AbortSignal): Promise<void> {
    this.#mayExist = false;
    try {
      const { events, cursor, earlier, speaker, requests, queued, workflowId } = await this.#readTurns(
        undefined,
        signal,
      );
      let [thread, before] = [threadAfter(EMPTY_THREAD, events), earlier];
      this.#events = events;
      // A call in the background may still wait for an answer in an earlier turn.
      while (before !== undefined && !requests.every(({ id }) => hasRequest(thread, id))) {
        const page = await this.#readTurns(before, signal);
        this.#events = [...page.events, ...this.#events];
        [thread, before] = [threadAfter(EMPTY_THREAD, this.#events), page.earlier];
      }
      this.#listeners.onLoaded(queued, thread);
      this.#set({
        thread: { ...thread, cursor },
        phase: "open",
        workflowId,
        earlier: before,
        speaker,
        problem: undefined,
      });
    } catch (error) {
      if (apiErrorOf(error).code === "not_found") return this.#set({ phase: "absent", problem: undefined });
      this.#mayExist = true;
      throw error;
    }
  }

  async #stream(signal: AbortSignal): Promise<void> {
    const left = new AbortController();
    const onEvents = (events: GatewayEvent[]): void => {
      this.#events.push(...events);
      if (events.length > 0 || this.state.problem) {
        this.#set({ thread: threadAfter(this.state.thread, events), problem: undefined }, events);
      }
      if (events.some((event) => this.#replacesEarlierTurn(event))) this.#startOver();
      // Over HTTP/1.1 a browser has six connections to a host, which tabs that nobody looks at must not use up.
      if (document.hidden || this.state.phase !== "open") left.abort();
    };
    const reading = { cursor: this.state.thread.cursor, signal: AbortSignal.any([signal, left.signal]), onEvents };
    await readStream(this.#api, `${this.#path}/events`, reading).catch((error: unknown) => {
      if (!left.signal.aborted) throw error;
    });
  }

  /** Whether this is an edit, made elsewhere, of a message that is not loaded. Every turn that is loaded has then gone. */
  #replacesEarlierTurn(event: GatewayEvent): boolean {
    if (event.type !== "turns_replaced" || this.state.earlier === undefined) return false;
    return !this.#events.some(
      (each) => (each.type === "turn_started" || each.type === "turn_steered") && each.messageId === event.messageId,
    );
  }

  #startOver(): void {
    if (this.state.phase === "open") this.#set({ thread: EMPTY_THREAD, phase: "loading", earlier: undefined });
  }

  #set(change: Partial<Following>, newEvents: readonly GatewayEvent[] = []): void {
    this.state = { ...this.state, ...change };
    this.#listeners.onChange(newEvents);
  }
}

function hasRequest({ turns }: Thread, id: string): boolean {
  return turns.flatMap(callsOf).some(({ requests }) => requests.some(({ request }) => request.id === id));
}
