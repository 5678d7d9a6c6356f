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

export interface Sending {
  messageId: string;
  replaces?: string | undefined;
}

const toolCallSchema = z.object({ id: z.string(), function: z.object({ name: z.string(), arguments: z.string() }) });

/** The user's messages on the conversation's current line. */
export class History {
  readonly #known: { messageId: string; content: string }[] = [];
  hasEdits = false;

  take(event: GatewayEvent): void {
    if (event.type === "turn_steered" || (event.type === "turn_started" && !event.automatic)) {
      this.#known.push({ messageId: event.messageId, content: hashOf(event.text) });
    } else if (event.type === "turns_replaced") {
      const index = this.#known.findLastIndex(({ messageId }) => messageId === event.messageId);
      if (index >= 0) this.#known.length = index;
      this.hasEdits = true;
    }
  }

  get isEmpty(): boolean {
    return this.#known.length === 0;
  }

  has(messageId: string): boolean {
    return this.#known.some((known) => known.messageId === messageId);
  }

  /**
   * How to send the user's message that ends the input. Undefined if its turn is the last, and is not wanted again.
   * With `droppedAnswer`, the client has had an answer to it, and sends a history without that.
   */
  sendingOf({ messages, runId, forwardedProps }: RunInput, droppedAnswer = false): Sending | undefined {
    const last = messages.at(-1) as SentMessage;
    const own = this.#indexOf(last);
    const known = this.#known[own];
    if (!known) {
      const shared = messages.findLast((message) => this.#indexOf(message) >= 0);
      // A client that shares no message with the journal may be one that sends only what is new.
      return { messageId: last.id, replaces: shared && this.#known[this.#indexOf(shared) + 1]?.messageId };
    }
    const content = hashOf(contentOf(last).text.toWellFormed());
    const isAsked = isJsonObject(forwardedProps) && forwardedProps.regenerate === true;
    const regenerates = isAsked || content === known.content;
    const isRejoin = content === known.content && own === this.#known.length - 1 && !isAsked && !droppedAnswer;
    if (isRejoin) return undefined;
    const messageId = editIdOf(last.id, regenerates ? runId : known.messageId, content);
    return messageId === known.messageId && own === this.#known.length - 1
      ? undefined
      : { messageId, replaces: known.messageId };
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
