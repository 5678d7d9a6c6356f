import type { ContentBlock, SessionUpdate } from "@agentclientprotocol/sdk";
import { questionIn } from "../../core/journal/request.ts";
import { replyIdOf } from "../ag-ui/messages.ts";
import type { EventOf, GatewayEvent } from "../schemas.ts";
import { promptOf } from "../tasks/prompts.ts";
import { Calls, type Waiting } from "./calls.ts";
import { notice, said, textBlock } from "./content.ts";
import { Draft } from "./draft.ts";

/** What the client knows already, from its own prompts. */
export interface Own {
  /** The messages that it sent, until the journal has them. */
  unechoed: Set<string>;
  /** Whether one of its prompts waits for this message's turn, and so will say how that ended. */
  awaits(messageId: string): boolean;
}

/** Turns a conversation's events into session updates. Replayed and live events take the same path. */
export class Translator {
  readonly calls = new Calls();
  /** The turn of each message, until that turn ends. */
  readonly turns = new Map<string, string>();
  readonly #own: Own;
  readonly #text = new Draft("agent_message_chunk");
  readonly #thought = new Draft("agent_thought_chunk");
  readonly #messageIds = new Set<string>();
  #lastQuestion: string | undefined;

  constructor(own: Own) {
    this.#own = own;
  }

  /** The question that the user has been shown, and that their next message answers. */
  get question(): Waiting | undefined {
    return this.#lastQuestion === undefined ? undefined : this.calls.waiting.get(this.#lastQuestion);
  }

  /** `files` are the event's attachments. */
  translate(event: GatewayEvent, files: ContentBlock[]): SessionUpdate[] {
    const updates = [...this.#updatesOf(event, files), ...this.calls.updatesOf(event, files)];
    // The journal has an answer just before the message that gave it, which must come before the next question.
    return event.type === "request_answered" ? updates : [...updates, ...this.#nextQuestion()];
  }

  #updatesOf(event: GatewayEvent, files: ContentBlock[]): SessionUpdate[] {
    switch (event.type) {
      case "turn_started":
      case "turn_steered": {
        const { messageId, text } = event;
        this.turns.set(messageId, event.turn);
        this.#messageIds.add(messageId);
        if (this.#own.unechoed.delete(messageId) || (event.type === "turn_started" && event.automatic)) return [];
        const blocks = [...(text ? [textBlock(text)] : []), ...files];
        return blocks.map((content) => ({ sessionUpdate: "user_message_chunk", messageId, content }));
      }
      case "turn_retried":
        this.turns.set(event.turn, event.turn);
        return [];
      case "text_delta":
        return this.#text.add(replyIdOf(event), event.text);
      case "reasoning_delta":
        return this.#thought.add(thoughtIdOf(event), event.text);
      case "text_reset":
        this.#text.restart();
        this.#thought.restart();
        return [];
      case "model_replied":
        return this.#finishReply(event, event);
      case "turn_ended":
        return this.#endTurn(event);
      case "model_queued":
        return [notice("The turn waits for its model's quota.")];
      case "model_retrying":
        return [notice("The model did not answer, and will be asked again.", "warning")];
      case "warning":
        return [notice(event.message, "warning")];
      case "handed_off":
        return [notice(`The conversation has gone from ${event.from} to ${event.to}.`)];
      case "turns_replaced":
        // A transcript has left those turns out already.
        if (!this.#messageIds.has(event.messageId)) return [];
        return [
          said(event.cursor, "*(An earlier message was edited. Load the session again to see it as it is now.)*"),
        ];
      case "gap":
        this.turns.clear();
        this.calls.waiting.clear();
        return [said(event.cursor, "*(Part of this conversation is no longer kept.)*")];
      default:
        return [];
    }
  }

  #finishReply(step: { turn: string; step: number }, { text = "", reasoning = "" }): SessionUpdate[] {
    return [...this.#thought.finish(thoughtIdOf(step), reasoning), ...this.#text.finish(replyIdOf(step), text)];
  }

  #endTurn({ turn, steps, error, cursor }: EventOf<"turn_ended">): SessionUpdate[] {
    const messageIds = [...this.turns].flatMap(([messageId, its]) => (its === turn ? messageId : []));
    // A message that is withdrawn from the queue starts and ends in the middle of another's turn.
    const isWithdrawn = this.turns.values().next().value !== turn;
    for (const messageId of messageIds) this.turns.delete(messageId);
    const unfinished = isWithdrawn ? [] : this.#finishReply({ turn, step: steps + 1 }, {});
    if (!error || error.reason === "cancelled") return unfinished;
    // A guardrail's message is written for the user, and the stop reason `refusal` cannot carry it.
    const isTold = error.reason !== "blocked" && messageIds.some((messageId) => this.#own.awaits(messageId));
    return isTold ? unfinished : [...unfinished, said(cursor, error.message)];
  }

  /** Messages answer questions oldest first, so they are shown one at a time. */
  #nextQuestion(): SessionUpdate[] {
    const { request } = [...this.calls.waiting.values()].find((each) => each.request.kind === "question") ?? {};
    if (!request || request.id === this.#lastQuestion) return [];
    this.#lastQuestion = request.id;
    return [{ ...said(request.id, promptOf(request)), _meta: questionIn(request) }];
  }
}

function thoughtIdOf({ turn, step }: { turn: string; step: number }): string {
  return `${turn}:thought:${step}`;
}
