import { replyIdOf } from "../ag-ui/messages.ts";
import type { EventOf, GatewayEvent, GatewayRequest } from "../schemas.ts";

type Failure = EventOf<"turn_ended">["error"];

/** How a turn stands after the events that it has taken. */
export class TurnState {
  /** The user's messages and the model's replies that had text. */
  readonly messages: { id: string; role: "user" | "agent"; text: string }[] = [];
  /** The ids of the messages and replies that this turn has taken. */
  readonly replyIds = new Set<string>();
  /** The open ones, oldest first. */
  requests: GatewayRequest[] = [];
  /** The id of the first request that it opened. */
  firstRequestId: string | undefined;
  /** The model's newest reply, as far as it is written. */
  text = "";
  /** What the turn last did, for people. */
  activity = "The message waits for its turn.";
  end: { error: Failure } | undefined;
  /** Undefined until the turn starts. */
  cursor: string | undefined;
  startedAt = new Date().toISOString();
  changedAt = this.startedAt;
  #isWriting = false;

  take(event: GatewayEvent): void {
    if ("cursor" in event) {
      if (this.cursor === undefined) this.startedAt = event.at;
      this.cursor = event.cursor;
      if (!this.end || event.type === "turn_retried") this.changedAt = event.at;
    }
    this.activity = activityOf(event) ?? this.activity;
    switch (event.type) {
      case "turn_started":
      case "turn_steered":
        this.replyIds.add(event.messageId);
        this.messages.push({ id: event.messageId, role: "user", text: event.text });
        break;
      case "text_delta":
        this.text = (this.#isWriting ? this.text : "") + event.text;
        this.#isWriting = true;
        break;
      case "text_reset":
        if (this.#isWriting) this.text = "";
        break;
      case "model_replied":
        this.text = event.text;
        this.#isWriting = false;
        if (event.text) this.messages.push({ id: replyIdOf(event), role: "agent", text: event.text });
        break;
      case "request_opened":
        this.requests.push(event.request);
        this.firstRequestId ??= event.request.id;
        break;
      case "request_answered":
        this.requests = this.requests.filter(({ id }) => id !== event.requestId);
        break;
      case "turn_retried":
        this.end = undefined;
        break;
      case "turn_ended":
        this.finish(event.error);
    }
  }

  finish(error: Failure): void {
    this.end = { error };
    this.requests = [];
  }
}

function activityOf(event: GatewayEvent): string | undefined {
  switch (event.type) {
    case "turn_started":
    case "turn_retried":
    case "request_answered":
      return "Working.";
    case "text_delta":
      return "Writing.";
    case "model_queued":
      return "Waiting for the model's quota.";
    case "model_retrying":
      return `Attempt ${event.attempt} at the model failed. Another follows.`;
    case "call_started":
      return `Calling ${event.tool}.`;
    case "call_progress":
      return `${event.tool}: ${event.text}`;
    case "call_finished":
      return `${event.tool} has finished: ${event.status}.`;
    default:
      return undefined;
  }
}
