import type { SessionUpdate } from "@agentclientprotocol/sdk";
import { textBlock } from "./content.ts";

const WITHDRAWN = "\n\n*(The text above was withdrawn.)*\n\n";

/**
 * The text or the reasoning of the reply that is being written. ACP cannot take a chunk back, so a new attempt that
 * repeats what was shown only continues it. One that differs ends that message with a note, and begins another.
 */
export class Draft {
  readonly #kind: "agent_message_chunk" | "agent_thought_chunk";
  #shown = "";
  /** What a new attempt has written, while that is only the start of what was shown. */
  #repeated: string | undefined;
  #messageId = "";
  #withdrawals = 0;

  constructor(kind: "agent_message_chunk" | "agent_thought_chunk") {
    this.#kind = kind;
  }

  add(id: string, delta: string): SessionUpdate[] {
    if (this.#repeated === undefined) return this.#append(id, delta);
    this.#repeated += delta;
    return this.#shown.startsWith(this.#repeated) ? [] : this.#become(id, this.#repeated);
  }

  /** The attempt has failed. */
  restart(): void {
    this.#repeated = "";
  }

  /** `text` is the reply as the journal has it, which is empty if the turn ended without one. */
  finish(id: string, text: string): SessionUpdate[] {
    const updates = this.#become(id, text);
    [this.#shown, this.#withdrawals] = ["", 0];
    return updates;
  }

  #become(id: string, text: string): SessionUpdate[] {
    this.#repeated = undefined;
    if (text.startsWith(this.#shown)) return this.#append(id, text.slice(this.#shown.length));
    const note = { ...this.#chunk(WITHDRAWN), _meta: { withdrawn: true } };
    this.#shown = "";
    this.#withdrawals += 1;
    return [note, ...this.#append(id, text)];
  }

  #append(id: string, text: string): SessionUpdate[] {
    if (!text) return [];
    this.#messageId = this.#withdrawals > 0 ? `${id}:${this.#withdrawals}` : id;
    this.#shown += text;
    return [this.#chunk(text)];
  }

  #chunk(text: string): SessionUpdate {
    return { sessionUpdate: this.#kind, messageId: this.#messageId, content: textBlock(text) };
  }
}
