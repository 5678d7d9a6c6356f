import { EventEmitter, once } from "node:events";
import type { PromptResponse, StopReason } from "@agentclientprotocol/sdk";
import {
  type Conversation,
  ConversationError,
  type Turn,
  TurnError,
  type TurnErrorReason,
} from "../../client/index.ts";
import { Deadline } from "../../core/base/abort.ts";
import { Refusal } from "../refusal.ts";
import { ownConversation, refusalFor } from "../route.ts";
import { said } from "./content.ts";
import { Follower, isAfter, type Lacks } from "./follower.ts";
import { type SessionPeer, show } from "./peer.ts";
import type { Message } from "./prompt.ts";

/** Any other failure is an error, since `end_turn` would say that the turn has an answer. */
const STOP_REASONS: Partial<Record<TurnErrorReason, StopReason>> = {
  cancelled: "cancelled",
  blocked: "refusal",
  step_limit: "max_turn_requests",
  budget: "max_tokens",
  output_limit: "max_tokens",
  context_overflow: "max_tokens",
};

/** A cancel is durable without a worker, so a prompt waits only this long for its turn's last updates. */
const CANCEL_WAIT_MS = 5000;
const NOT_STOPPED = "The turn may not have been stopped.";

/** What a session needs of its connection. */
export interface Place {
  /** Counts a session that begins to follow, or refuses it. Returns what to call when it stops. */
  take(): () => void;
  /** Whether `session/new` gave this id to this caller. Its conversation begins only with its first prompt. */
  wasCreated: boolean;
}

interface Following {
  follower: Follower;
  /** Resolves once the client has the journal so far. */
  ready: Promise<Conversation>;
  isLive: boolean;
  release(): void;
}

interface Prompt {
  messageId: string;
  wait: Deadline;
  isCancelled: boolean;
}

/** One conversation on one connection. The journal is the truth, so any number of connections may show it. */
export class Session {
  readonly #peer: SessionPeer;
  readonly #place: Place;
  readonly #prompts = new Set<Prompt>();
  readonly #unechoed = new Set<string>();
  readonly #changes = new EventEmitter().setMaxListeners(0);
  #following: Following | undefined;
  /** What the client has missed while the session was not followed. Unset if that is not known. */
  #missed: Lacks | undefined;

  constructor(peer: SessionPeer, place: Place, missed?: Lacks) {
    [this.#peer, this.#place, this.#missed] = [peer, place, missed];
  }

  /** It is followed, though no turn runs and no prompt waits. */
  get isIdle(): boolean {
    const { isLive, follower } = this.#following ?? {};
    return isLive === true && this.#prompts.size === 0 && follower?.translator.turns.size === 0;
  }

  load(): Promise<void> {
    this.#unechoed.clear();
    return this.#open(() => true);
  }

  resume(): Promise<void> {
    return this.#open(() => false);
  }

  /** Stops following. The next prompt first shows what has happened meanwhile. */
  pause(): void {
    if (!this.#following) return;
    const { follower, isLive, release } = this.#following;
    this.#following = undefined;
    if (isLive) this.#missed = (event) => "cursor" in event && isAfter(event.cursor, follower.cursor);
    follower.stop();
    release();
    this.#changes.emit("change");
  }

  /** Resolves when the message's turn has ended, or has asked a question that the next prompt answers. */
  async prompt(message: Message, signal: AbortSignal): Promise<PromptResponse> {
    const { context, closed } = this.#peer;
    const { messageId } = message;
    context.limiter.messages.take(context.caller);
    const prompt = { messageId, wait: new Deadline(closed), isCancelled: false };
    this.#prompts.add(prompt);
    // The signal also aborts when the connection ends, and that must not cancel the turn.
    signal.addEventListener("abort", () => closed.aborted || this.#cancel([prompt]));
    const stopped = (stopReason: StopReason, more = {}): PromptResponse => ({
      stopReason: prompt.isCancelled ? "cancelled" : stopReason,
      _meta: { messageId, ...more },
    });
    try {
      return stopped("end_turn", await prompt.wait.run((waiting) => this.#answer(message, waiting)));
    } catch (error) {
      const reason = error instanceof TurnError ? error.reason : undefined;
      const stopReason = prompt.isCancelled ? "cancelled" : reason && STOP_REASONS[reason];
      if (!stopReason) throw error;
      return stopped(stopReason, { reason });
    } finally {
      prompt.wait.abort(new Refusal("ended", "The prompt has ended."));
      this.#prompts.delete(prompt);
    }
  }

  /** Stops this client's prompts and the running turn, whoever began that. */
  async cancel(): Promise<void> {
    const { isLive, follower } = this.#following ?? {};
    const [prompts, turns] = [[...this.#prompts], isLive ? [...(follower?.translator.turns.values() ?? [])] : []];
    if (prompts.length > 0 || turns.length > 0) return this.#cancel(prompts, turns);
    try {
      await (await this.#chat()).cancel();
    } catch (error) {
      if (!(error instanceof ConversationError && error.code === "not_found")) this.#tell(NOT_STOPPED, error);
    }
  }

  /** Newest first, or a queued message would start in between. A failure ends the prompts, so that the user sees it. */
  async #cancel(prompts: Prompt[], turns: string[] = []): Promise<void> {
    const messageIds = new Set([...turns, ...prompts.map(({ messageId }) => messageId)]);
    for (const prompt of prompts) prompt.isCancelled = true;
    try {
      for (const messageId of [...messageIds].reverse()) await (await this.#chat()).turn(messageId).cancel();
      for (const prompt of prompts.filter((each) => this.#prompts.has(each))) {
        prompt.wait.in(CANCEL_WAIT_MS, () => new Refusal("ended", "The turn is being stopped."));
      }
    } catch (error) {
      for (const prompt of prompts) {
        prompt.isCancelled = false;
        prompt.wait.abort(error);
      }
      if (prompts.length === 0) this.#tell(NOT_STOPPED, error);
    }
  }

  /** Resolves to what the reply says beside its stop reason. */
  async #answer({ text, ...options }: Message, signal: AbortSignal): Promise<object> {
    const { messageId } = options;
    this.#unechoed.add(messageId);
    // A client that sends a message again on a new connection, and has loaded nothing, lacks that message's turn.
    const isRepeated: Lacks = (event) => "messageId" in event && event.messageId === messageId;
    const following = this.#following ?? this.#replay(this.#missed ?? isRepeated);
    const chat = await following.ready;
    // A conversation that has not begun can be followed only by polling, so the message goes first.
    const sending = this.#chat(text).then((titled) => titled.send(text, options));
    const turn = await sending.finally(() => this.#goLive(following, chat));
    this.#peer.context.lists.conversationsChanged(this.#peer.context.caller);
    const asked = this.#until(signal, () => {
      const { question, turns } = this.#following?.follower.translator ?? {};
      return question !== undefined && question.turn === turns?.get(messageId);
    });
    return Promise.race([asked.then(() => ({ asks: true })), this.#ended(chat, turn, signal)]);
  }

  /** The answer says how the turn ended, even if that was long ago. The reply must still follow its last update. */
  async #ended(chat: Conversation, turn: Turn, signal: AbortSignal): Promise<object> {
    const ending = await turn.answer({ signal }).catch((error: unknown) => {
      if (error instanceof TurnError) return error;
      throw error;
    });
    const { follower } = this.#following ?? {};
    const rest = follower && (await chat.transcript({ after: follower.cursor, all: true }).catch(() => undefined));
    await this.#until(signal, () => {
      const { cursor, translator } = this.#following?.follower ?? {};
      return rest && translator ? !isAfter(rest.at(-1)?.cursor, cursor) : !translator?.turns.has(turn.messageId);
    });
    this.#unechoed.delete(turn.messageId);
    if (ending instanceof TurnError) throw ending;
    return { output: ending.output };
  }

  /** A client hears of open requests only after the reply, since it may not know the session before. */
  async #open(lacks: Lacks): Promise<void> {
    const following = this.#replay(lacks);
    const chat = await following.ready;
    setImmediate(() => this.#goLive(following, chat));
  }

  #replay(lacks: Lacks): Following {
    this.pause();
    const release = this.#place.take();
    const awaits = (id: string): boolean => [...this.#prompts].some(({ messageId }) => messageId === id);
    const follower = new Follower(this.#peer, { unechoed: this.#unechoed, awaits });
    const ready = this.#chat().then(async (chat) => {
      await follower.replay(chat, lacks);
      if (follower.cursor !== undefined || this.#place.wasCreated) return chat;
      throw new Refusal("not_found", "You have no such session. Begin one with session/new.");
    });
    ready.catch(() => follower.isStopped || this.pause());
    this.#following = { follower, ready, release, isLive: false };
    return this.#following;
  }

  #goLive(following: Following, chat: Conversation): void {
    const { follower, isLive } = following;
    if (isLive || follower.isStopped) return;
    following.isLive = true;
    this.#changes.emit("change");
    follower
      .follow(chat, () => this.#changes.emit("change"))
      .then(
        () => {
          if (follower.isStopped) return;
          this.pause();
          // If it was deleted, its id may begin another conversation, in which the cursor means nothing.
          this.#missed = undefined;
        },
        (error: unknown) => {
          if (follower.isStopped) return;
          if (this.#prompts.size === 0) this.#tell("This session is no longer kept up to date.", error);
          for (const { wait } of this.#prompts) wait.abort(error);
          this.pause();
        },
      );
  }

  async #until(signal: AbortSignal, isMet: () => boolean): Promise<void> {
    while (!isMet()) await once(this.#changes, "change", { signal });
  }

  #chat(firstText?: string): Promise<Conversation> {
    const { context, agent, sessionId: id } = this.#peer;
    return ownConversation(context, { agent, id }, firstText);
  }

  /** For a failure that no request's reply can report. */
  #tell(what: string, error: unknown): void {
    const { message } = refusalFor(this.#peer.context, error).problem;
    show(this.#peer, [said(`note:${Date.now()}`, `*(${what})* ${message}`)]).catch(() => {});
  }
}
