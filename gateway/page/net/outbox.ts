import type { Transcript } from "../../http/schemas.ts";
import { type Address, type Api, ApiError, apiErrorOf, pathOf } from "./api.ts";
import type { FileStore, LocalFile } from "./file-store.ts";
import { backoffMs, pause } from "./pause.ts";
import type { TabStorage } from "./storage.ts";

/** A message that the conversation's events do not show yet. */
export interface Outgoing {
  /** Its idempotency key, so no number of tries can give it a second turn. */
  messageId: string;
  to: Address;
  text: string;
  files?: readonly LocalFile[];
  state: "sending" | "retrying" | "refused" | "accepted" | "withdrawing";
  problem?: string | undefined;
  /** The requests that were made for it. Only a refusal of the first proves that the conversation does not have it. */
  tries?: number;
}

/** An accepted message that no event shows after this long is checked for a late refusal. */
const CHECK_AFTER_MS = 3000;

/** Sends each conversation's messages in order, and keeps them through outages, reloads and a new sign-in. */
export class Outbox extends EventTarget {
  #all: readonly Outgoing[];
  readonly #api: Api;
  readonly #storage: TabStorage;
  readonly #fileStore: FileStore;
  readonly #signal: AbortSignal;
  readonly #busy = new Set<string>();

  constructor(
    { api, storage, fileStore }: { api: Api; storage: TabStorage; fileStore: FileStore },
    signal: AbortSignal,
  ) {
    super();
    this.#api = api;
    this.#storage = storage;
    this.#fileStore = fileStore;
    this.#signal = signal;
    this.#all = storage.get<Outgoing[]>("outbox") ?? [];
    for (const message of this.#all) {
      if (message.state === "withdrawing") void this.#cancel(message);
      else if (message.state === "accepted") void this.#check(message);
      else void this.#drain(message.to);
    }
    // An unsent message would go with the tab, so the browser asks first.
    addEventListener("beforeunload", (event) => this.#all.some(isUnsent) && event.preventDefault(), { signal });
  }

  of(address: Address): Outgoing[] {
    return this.#all.filter(({ to }) => pathOf(to) === pathOf(address));
  }

  add({ agent, id }: Address, text: string, files: readonly LocalFile[]): void {
    this.#store([...this.#all, { messageId: randomId(), to: { agent, id }, text, files, state: "sending" }]);
    void this.#drain({ agent, id });
  }

  /** Takes in the messages that queue in the conversation, whichever tab sent them. They go before this tab's others. */
  adopt({ agent, id }: Address, queued: Transcript["queued"]): void {
    const adopted = queued.map(({ messageId, text, attachments }): Outgoing => {
      const own = this.#find(messageId);
      const files = own?.files ?? attachments.map((file) => ({ ...file, id: randomId() }));
      return own?.state === "withdrawing" ? own : { messageId, to: { agent, id }, text, files, state: "accepted" };
    });
    const others = this.#all.filter(({ messageId }) => !queued.some((each) => each.messageId === messageId));
    if (adopted.length > 0) this.#store([...adopted, ...others]);
  }

  /** The message stays until the gateway confirms that it is taken back, unless it cannot have arrived. */
  withdraw(messageId: string): void {
    const message = this.#find(messageId);
    if (!message || message.state === "withdrawing") return;
    if (message.state === "refused" && message.tries === 1) return void this.remove(messageId);
    this.#update(messageId, { state: "withdrawing", problem: undefined });
    void this.#cancel(message);
  }

  /** Hands a message's files over to the caller, so that their bytes stay when the message goes. */
  takeFiles(messageId: string): readonly LocalFile[] {
    const { files = [] } = this.#find(messageId) ?? {};
    this.#update(messageId, { files: [] });
    return files;
  }

  remove(messageId: string): void {
    this.#fileStore.remove(this.#find(messageId)?.files ?? []);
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
      const next = this.of(to).find(isUnsent);
      if (!next) break;
      const { messageId, tries = 0 } = next;
      const report = (change: Partial<Outgoing>): void => {
        // It may have been withdrawn, or seen in the queue, while the request was under way.
        if (isUnsent(this.#find(messageId))) this.#update(messageId, change);
      };
      report({ tries: tries + 1 });
      try {
        await this.#send(next);
        failures = 0;
        report({ state: "accepted", problem: undefined });
        void this.#check(next);
      } catch (thrown) {
        const error = apiErrorOf(thrown);
        if (error.needsSignIn || this.#signal.aborted) break;
        report({ state: error.isTransient ? "retrying" : "refused", problem: error.message });
        if (error.isTransient) await pause(backoffMs(failures++, error), this.#signal);
      }
    }
    this.#busy.delete(path);
  }

  async #send({ messageId, to, text, files = [] }: Outgoing): Promise<unknown> {
    if (files.length === 0) return this.#api.post(`${pathOf(to)}/messages`, { messageId, text }, this.#signal);
    const attachments = await Promise.all(
      files.map(async ({ id, name, mediaType }) => {
        const data = await this.#fileStore.get(id);
        if (data) return { name, mediaType, data: await base64Of(data) };
        throw new ApiError({ code: "refused", message: `This browser no longer has ${name}. Attach it again.` });
      }),
    );
    return this.#api.post(`${pathOf(to)}/uploads`, { messageId, text, attachments }, this.#signal);
  }

  async #cancel({ messageId, to }: Outgoing): Promise<void> {
    for (let failures = 0; !this.#signal.aborted; failures++) {
      try {
        await this.#api.post(`${pathOf(to)}/cancel`, { messageId }, this.#signal);
        this.dispatchEvent(new CustomEvent("withdrawn", { detail: pathOf(to) }));
        return this.remove(messageId);
      } catch (thrown) {
        const error = apiErrorOf(thrown);
        if (error.needsSignIn || this.#signal.aborted) return;
        this.#update(messageId, { problem: error.message });
        await pause(backoffMs(failures, error), this.#signal);
      }
    }
  }

  /** A message that no worker saw in time may be refused later, which no event tells. */
  async #check({ messageId, to }: Outgoing): Promise<void> {
    const path = pathOf(to);
    const isAccepted = (): boolean => this.#find(messageId)?.state === "accepted" && !this.#signal.aborted;
    await new Promise((resolve) => setTimeout(resolve, CHECK_AFTER_MS));
    for (let failures = 0; isAccepted(); failures++) {
      try {
        // This needs a worker, so once it answers, the message has been accepted or refused.
        const { queued } = await this.#api.get<Transcript>(`${path}?limit=1`, this.#signal);
        if (queued.some((each) => each.messageId === messageId)) return;
        await this.#api.get(`${path}/messages/${encodeURIComponent(messageId)}?wait=1`, this.#signal);
        return;
      } catch (thrown) {
        const error = apiErrorOf(thrown);
        if (error.needsSignIn || !isAccepted()) return;
        if (!error.isTransient || error.code === "inbox_full") return this.refuse(messageId, error.message);
        await pause(backoffMs(failures, error), this.#signal);
      }
    }
  }

  #find(messageId: string): Outgoing | undefined {
    return this.#all.find((each) => each.messageId === messageId);
  }

  #update(messageId: string, change: Partial<Outgoing>): void {
    this.#store(this.#all.map((each) => (each.messageId === messageId ? { ...each, ...change } : each)));
  }

  #store(all: readonly Outgoing[]): void {
    this.#all = all;
    this.#storage.set("outbox", all);
    this.dispatchEvent(new Event("change"));
  }
}

function base64Of(data: ArrayBuffer): Promise<string> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result).replace(/^.*?,/, ""));
    reader.onerror = reject;
    reader.readAsDataURL(new Blob([data]));
  });
}

function isUnsent(message: Outgoing | undefined): boolean {
  return message?.state === "sending" || message?.state === "retrying";
}

/** `crypto.randomUUID` is missing on plain HTTP. */
export function randomId(): string {
  return Array.from(crypto.getRandomValues(new Uint8Array(10)), (byte) => byte.toString(16).padStart(2, "0")).join("");
}
