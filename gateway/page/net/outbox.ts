import { type Address, type Api, apiErrorOf, pathOf } from "./api.ts";
import { backoffMs, pause } from "./pause.ts";
import type { Saved } from "./saved.ts";

/** A message from this tab that the conversation's events do not show yet. */
export interface Outgoing {
  /** Its idempotency key, so no number of tries can give it a second turn. */
  messageId: string;
  to: Address;
  text: string;
  state: "sending" | "retrying" | "refused" | "accepted";
  problem?: string | undefined;
}

/** Sends each conversation's messages in order, and keeps them through outages, reloads and a new sign-in. */
export class Outbox extends EventTarget {
  #all: readonly Outgoing[];
  readonly #api: Api;
  readonly #saved: Saved;
  readonly #signal: AbortSignal;
  readonly #busy = new Set<string>();

  constructor(api: Api, saved: Saved, signal: AbortSignal) {
    super();
    this.#api = api;
    this.#saved = saved;
    this.#signal = signal;
    this.#all = saved.get<Outgoing[]>("outbox") ?? [];
    for (const { to } of this.#all) void this.#drain(to);
  }

  of(address: Address): Outgoing[] {
    return this.#all.filter(({ to }) => pathOf(to) === pathOf(address));
  }

  add({ agent, id }: Address, text: string): void {
    this.#store([...this.#all, { messageId: randomId(), to: { agent, id }, text, state: "sending" }]);
    void this.#drain({ agent, id });
  }

  remove(messageId: string): void {
    this.#store(this.#all.filter((each) => each.messageId !== messageId));
  }

  refuse(messageId: string, problem: string): void {
    this.#update(messageId, { state: "refused", problem });
  }

  async #drain(to: Address): Promise<void> {
    const path = pathOf(to);
    if (this.#busy.has(path)) return;
    this.#busy.add(path);
    for (let failures = 0; !this.#signal.aborted; ) {
      const next = this.of(to).find(({ state }) => state === "sending" || state === "retrying");
      if (!next) break;
      const { messageId, text } = next;
      try {
        await this.#api.post(`${path}/messages`, { messageId, text }, this.#signal);
        failures = 0;
        this.#update(messageId, { state: "accepted", problem: undefined });
      } catch (thrown) {
        const error = apiErrorOf(thrown);
        if (error.needsSignIn || this.#signal.aborted) break;
        this.#update(messageId, { state: error.isPassing ? "retrying" : "refused", problem: error.message });
        if (error.isPassing) await pause(backoffMs(failures++, error), this.#signal);
      }
    }
    this.#busy.delete(path);
  }

  #update(messageId: string, change: Partial<Outgoing>): void {
    this.#store(this.#all.map((each) => (each.messageId === messageId ? { ...each, ...change } : each)));
  }

  #store(all: readonly Outgoing[]): void {
    this.#all = all;
    this.#saved.set("outbox", all);
    this.dispatchEvent(new Event("change"));
  }
}

/** `crypto.randomUUID` is missing on plain HTTP. */
export function randomId(): string {
  return Array.from(crypto.getRandomValues(new Uint8Array(10)), (byte) => byte.toString(16).padStart(2, "0")).join("");
}
