import { addUsage, NO_USAGE, type Usage } from "../../core/journal/usage.ts";
import { clientIdOf } from "../../core/rewind/client-id.ts";
import type { GatewayEvent } from "../schemas.ts";
import { type Messages, replyIdOf, resultOf, toolCallOf } from "./messages.ts";
import type { AgUiEvent } from "./protocol.ts";

/** Turns one run's events into AG-UI's, and keeps `messages` up to date. */
export class Translator {
  usage: Usage = NO_USAGE;
  readonly #messages: Messages;
  /** The id of the text message that is being streamed. */
  #draft: string | undefined;
  #resets = 0;

  constructor(messages: Messages) {
    this.#messages = messages;
  }

  translate(event: GatewayEvent): AgUiEvent[] {
    const events = this.#eventsOf(event);
    this.#messages.add(event);
    if (event.type === "turns_replaced") return [{ type: "MESSAGES_SNAPSHOT", messages: this.#messages.snapshot }];
    if (event.type === "model_retrying" && event.usage) this.usage = addUsage(this.usage, event.usage);
    const reply = this.#messages.list.at(-1);
    if (event.type !== "model_replied" || !reply) return events;
    reply.id = this.#draft ?? reply.id;
    this.usage = addUsage(this.usage, event.usage);
    return [...events, ...this.close()];
  }

  /** Ends the streamed message, since AG-UI lets a run finish only with no message open. */
  close(): AgUiEvent[] {
    const messageId = this.#draft;
    [this.#draft, this.#resets] = [undefined, 0];
    return messageId ? [{ type: "TEXT_MESSAGE_END", messageId }] : [];
  }

  #eventsOf(event: GatewayEvent): AgUiEvent[] {
    switch (event.type) {
      case "turn_started":
        return event.automatic ? [] : this.#userMessage(clientIdOf(event.messageId), event.text);
      case "turn_steered":
        return this.#userMessage(clientIdOf(event.messageId), event.text);
      case "text_delta":
        return this.#delta(replyIdOf(event), event.text);
      case "text_reset":
        return this.#withdraw();
      case "call_started": {
        const { id: toolCallId, function: call } = toolCallOf(event);
        const parentMessageId = this.#messages.list.findLast(({ role }) => role === "assistant")?.id;
        return [
          { type: "TOOL_CALL_START", toolCallId, toolCallName: call.name, parentMessageId },
          { type: "TOOL_CALL_ARGS", toolCallId, delta: call.arguments },
          { type: "TOOL_CALL_END", toolCallId },
        ];
      }
      case "call_finished":
      case "call_resolved":
      case "call_backgrounded": {
        const { id: messageId, ...result } = resultOf(event);
        return [{ type: "TOOL_CALL_RESULT", messageId, ...result }];
      }
      case "model_retrying":
      case "turn_retried":
      case "call_progress":
      case "call_retrying":
      case "request_opened":
      case "request_answered":
      case "handed_off":
      case "call_undone":
      case "call_not_undone":
      case "wakeup_set":
      case "wakeup_cancelled":
      case "warning":
        return [{ type: "CUSTOM", name: `outlast.${event.type}`, value: event }];
      default:
        return [];
    }
  }

  /** A user's message that was sent from elsewhere, such as another tab. */
  #userMessage(messageId: string, text: string): AgUiEvent[] {
    if (this.#messages.list.some(({ id }) => id === messageId)) return [];
    return [
      { type: "TEXT_MESSAGE_START", messageId, role: "user" },
      { type: "TEXT_MESSAGE_CONTENT", messageId, delta: text },
      { type: "TEXT_MESSAGE_END", messageId },
    ];
  }

  #delta(replyId: string, delta: string): AgUiEvent[] {
    const isNew = this.#draft === undefined;
    // A client appends to an id that it has seen, so each attempt needs its own.
    this.#draft ??= this.#resets > 0 ? `${replyId}:${this.#resets}` : replyId;
    const messageId = this.#draft;
    const content: AgUiEvent = { type: "TEXT_MESSAGE_CONTENT", messageId, delta };
    return isNew ? [{ type: "TEXT_MESSAGE_START", messageId, role: "assistant" }, content] : [content];
  }

  /** AG-UI takes a message back only by a snapshot that lacks it. */
  #withdraw(): AgUiEvent[] {
    if (this.#draft === undefined) return [];
    const resets = this.#resets;
    const end = this.close();
    this.#resets = resets + 1;
    return [...end, { type: "MESSAGES_SNAPSHOT", messages: this.#messages.snapshot }];
  }
}
