// An AG-UI client sends its whole history with each run. Where that differs from the journal, the user has edited it.
import { z } from "zod";
import type { PastCall, PastMessage } from "../../client/index.ts";
import { hashOf } from "../../core/base/hash.ts";
import { isJsonObject } from "../../core/base/json.ts";
import { clientIdOf, editIdOf } from "../../core/rewind/client-id.ts";
import { parseBody } from "../body.ts";
import { checked } from "../route.ts";
import type { GatewayEvent } from "../schemas.ts";
import { contentOf, type RunInput, type SentMessage } from "./protocol.ts";
import type { Received } from "./receipt.ts";

export interface Sending {
  messageId: string;
  replaces?: string | undefined;
}

const toolCallSchema = z.object({ id: z.string(), function: z.object({ name: z.string(), arguments: z.string() }) });

/** The user's messages on the conversation's current line. */
export class History {
  readonly #known: { messageId: string; content: string; turn: string; end?: string | undefined }[] = [];
  readonly #received: Received | undefined;
  hasEdits = false;

  constructor(received: Received | undefined) {
    this.#received = received;
  }

  take(event: GatewayEvent): void {
    if (event.type === "turn_steered" || (event.type === "turn_started" && !event.automatic)) {
      this.#known.push({ messageId: event.messageId, content: hashOf(event.text), turn: event.turn });
    } else if (event.type === "turn_ended") {
      const last = this.#known.at(-1);
      if (last?.turn === event.turn) last.end = event.cursor;
    } else if (event.type === "turns_replaced") {
      const index = this.#known.findLastIndex(({ messageId }) => messageId === event.messageId);
      if (index >= 0) this.#known.length = index;
      this.hasEdits = true;
    }
  }

  get isEmpty(): boolean {
    return this.#known.length === 0;
  }

  /** What a client has been sent, once it has had every event that was taken. */
  get newest(): Received | undefined {
    const last = this.#known.at(-1);
    return last && { messageId: last.messageId, ...(last.end && { end: last.end }) };
  }

  has(messageId: string): boolean {
    return this.#known.some((known) => known.messageId === messageId);
  }

  /**
   * How to send the user's message that ends the input. Undefined if it has a turn, and is not wanted again.
   * With `droppedAnswer`, the client has had an answer to it, and sends a history without that.
   */
  sendingOf({ messages, runId, forwardedProps }: RunInput, droppedAnswer = false): Sending | undefined {
    const last = messages.at(-1) as SentMessage;
    const own = this.#indexOf(last);
    const known = this.#known[own];
    if (!known) {
      const shared = messages.findLast((message) => this.#indexOf(message) >= 0);
      // A client that shares no message with the journal may be one that sends only what is new.
      return { messageId: last.id, replaces: shared && this.#droppedAfter(this.#indexOf(shared)) };
    }
    const content = hashOf(contentOf(last).text.toWellFormed());
    const isAsked = isJsonObject(forwardedProps) && forwardedProps.regenerate === true;
    const regenerates = isAsked || content === known.content;
    const isLast = own === this.#known.length - 1;
    const hasDropped = isLast ? droppedAnswer : this.#droppedAfter(own) !== undefined;
    if (content === known.content && !isAsked && !hasDropped) return undefined;
    const messageId = editIdOf(last.id, regenerates ? runId : known.messageId, content);
    return messageId === known.messageId && isLast ? undefined : { messageId, replaces: known.messageId };
  }

  /** The id of the message after this one, unless the client was never sent it, as when another tab wrote it. */
  #droppedAfter(index: number): string | undefined {
    const [later, received] = [this.#known.slice(index + 1), this.#received];
    const wasSent = !received || later.some(({ messageId }) => messageId === received.messageId);
    return wasSent ? later[0]?.messageId : undefined;
  }

  #indexOf({ id, role }: SentMessage): number {
    return role === "user" ? this.#known.findLastIndex(({ messageId }) => clientIdOf(messageId) === id) : -1;
  }
}

/** A history as an import. Only the agent gives instructions, so system and developer messages are left out. */
export function pastOf(messages: readonly SentMessage[]): PastMessage[] {
  const results = new Map(messages.flatMap((each) => (each.role === "tool" ? [[each.toolCallId, each.content]] : [])));
  const callOf = (call: unknown): PastCall => {
    const { id, function: made } = checked(toolCallSchema, call, "message.toolCalls");
    const [input, result] = [parseBody(made.arguments), results.get(id)];
    const end = result === undefined ? { error: "No result was recorded." } : { result };
    return { tool: made.name, input: isJsonObject(input) ? input : {}, ...end };
  };
  return messages.flatMap((message): PastMessage[] => {
    const { id, role, content, toolCalls = [] } = message;
    if (role === "user") return [{ role, id, ...contentOf(message) }];
    const text = typeof content === "string" ? content : "";
    const isSaid = role === "assistant" && (text.trim() !== "" || toolCalls.length > 0);
    return isSaid ? [{ role, text, calls: toolCalls.map(callOf) }] : [];
  });
}
