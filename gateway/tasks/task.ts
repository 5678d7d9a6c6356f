import { setTimeout as delay } from "node:timers/promises";
import { type Conversation, type ConversationEvent, type Request, type Turn, TurnError } from "../../client/index.ts";
import { untilAborted } from "../../core/base/abort.ts";
import { UnavailableError } from "../../core/base/errors.ts";
import type { Json } from "../../core/base/json.ts";
import { answerFromMessages } from "../answers.ts";
import { redactEvent, redactTurnError } from "../redact.ts";
import type { RouteContext } from "../route.ts";
import type { RequestAnswer } from "../schemas.ts";
import { TurnState } from "./turn-state.ts";

const PAGE = 250;
const RETRY_MS = 1000;
/** A conversation's id cannot hold this character. */
export const SEPARATOR = "~";

/** A turn as A2A and MCP see it. All of it is read from the conversation, so any gateway can serve any task. */
export class Task {
  /** The caller's id for the conversation. */
  readonly conversation: string;
  /** The message that the caller sent or named. */
  readonly messageId: string;
  readonly state = new TurnState();
  /** The answer's validated value, if the agent has an `output` schema. */
  output: Json | undefined;
  readonly #context: RouteContext;
  readonly #chat: Conversation;
  #turn: Turn;
  #isRead = false;

  constructor(context: RouteContext, at: { chat: Conversation; conversation: string; turn: Turn }) {
    this.#context = context;
    this.#chat = at.chat;
    this.conversation = at.conversation;
    this.messageId = at.turn.messageId;
    this.#turn = at.turn;
  }

  /** A message that answers a question joins another's turn. Once that is read, the id is that turn's. */
  get id(): string {
    return this.conversation + SEPARATOR + this.#turn.messageId;
  }

  get workflowId(): string {
    return this.#chat.workflowId;
  }

  /** Catches up with the journal, which takes a worker. `signal` ends only the wait, and never leaves it half read. */
  async read(signal: AbortSignal): Promise<void> {
    const events = await untilAborted(signal, this.#unread(signal));
    const id = events[0]?.turn;
    if (id !== undefined && id !== this.#turn.messageId) this.#turn = this.#chat.turn(id);
    for (const event of events) await this.take(event);
    if (this.state.end || !(await this.#chat.describe()).open) await this.readAnswer(this.#context.closing);
    this.#isRead = true;
  }

  /** Like `read`, but it waits out a time with no worker, and does nothing if the task has just been read. */
  async readWhenAble(signal: AbortSignal): Promise<void> {
    while (!this.#isRead) {
      try {
        await this.read(signal);
      } catch (error) {
        if (!(error instanceof UnavailableError)) throw error;
        await untilAborted(signal, delay(RETRY_MS, undefined, { ref: false }));
      }
    }
  }

  /** Yields once it has caught up, and then after each change until the turn ends. Stopping leaves the turn running. */
  async *follow(signal: AbortSignal): AsyncGenerator<TurnState, void> {
    const { state } = this;
    await this.readWhenAble(signal);
    if (!state.end) {
      yield state;
      for await (const event of this.#turn.events({ after: state.cursor, signal })) {
        await this.take(event);
        if (!state.end) yield state;
      }
      await this.readAnswer(signal);
    }
    yield state;
  }

  /** Answers those of the open requests for which `answerTo` has an answer, under the gateway's policy. */
  async answer(answerTo: (request: Request) => RequestAnswer | undefined, replyId?: string): Promise<void> {
    await answerFromMessages(this.#context, this.#chat, answerTo, replyId);
    this.#isRead = false;
  }

  /** Cancels the turn and waits for its end, which may still be an answer. */
  async cancel(signal: AbortSignal): Promise<void> {
    await this.#turn.cancel();
    for await (const { end } of this.follow(signal)) if (end) return;
  }

  async take(event: ConversationEvent): Promise<void> {
    const shown = await redactEvent(this.#context, this.#chat, event);
    if (event.type === "request_answered" && event.replyId) this.state.replyIds.add(event.replyId);
    if (shown) this.state.take(shown);
  }

  /** For a turn that is over. No event has its output, or says that its workflow was terminated. */
  async readAnswer(signal: AbortSignal): Promise<void> {
    if (this.state.end?.error) return;
    try {
      const { text, output } = await this.#turn.answer({ signal });
      this.output = output as Json | undefined;
      this.state.text = text;
      this.state.finish(undefined);
    } catch (error) {
      if (!(error instanceof TurnError)) throw error;
      this.state.finish(redactTurnError(this.#context, error));
    }
  }

  async #unread(signal: AbortSignal): Promise<ConversationEvent[]> {
    const first = this.state.cursor === undefined ? await this.#firstEvent(signal) : undefined;
    const id = first?.turn ?? this.#turn.messageId;
    const events = first ? [first] : [];
    for (let after = first?.cursor ?? this.state.cursor; after !== undefined; ) {
      signal.throwIfAborted();
      const page = await this.#chat.transcript({ after, limit: PAGE, all: true });
      events.push(...page.filter(({ turn }) => turn === id));
      const isPast = page.at(-1)?.turn !== id && events.some(({ type }) => type === "turn_ended");
      after = page.length < PAGE || isPast ? undefined : page.at(-1)?.cursor;
    }
    return events;
  }

  /** The event that began the turn, so that earlier turns are not read. Undefined while its message queues. */
  async #firstEvent(signal: AbortSignal): Promise<ConversationEvent | undefined> {
    const { messageId } = this.#turn;
    if ((await this.#chat.queued()).some((queued) => queued.messageId === messageId)) return undefined;
    const own = await firstOf(this.#turn, signal);
    return own?.type === "turn_steered" ? firstOf(this.#chat.turn(own.turn), signal) : own;
  }
}

async function firstOf(turn: Turn, signal: AbortSignal): Promise<ConversationEvent | undefined> {
  for await (const event of turn.events({ signal })) {
    // A turn that is past Temporal's retention has only a gap, and its answer is refused with the reason.
    if (event.type === "gap") await turn.answer({ signal });
    else if (event.cursor !== undefined) return event;
  }
  return undefined;
}
