import { Deadline } from "../core/abort.ts";
import type { Answer } from "../core/answer.ts";
import type { ConversationEvent } from "../core/events.ts";
import { optionsObject } from "../core/options.ts";
import { awaitAnswer, noSuchTurn } from "./answer.ts";
import { cancelTurn } from "./control.ts";
import { type FollowOptions, follow, type Scope, type ScopeOf } from "./follow.ts";
import { checkInput, signalInput } from "./input.ts";
import { type Address, withLink } from "./link.ts";

/** The turn that a message started, or joined by steering. The handle holds no state, so any process can make one. */
export interface Turn<A = Answer> {
  readonly messageId: string;
  /** Waits through any restart or outage. It rejects with a TurnError if the turn ends without an answer. */
  answer(options?: { signal?: AbortSignal | undefined }): Promise<A>;
  /** From the turn's message to its end. */
  events(options?: FollowOptions): AsyncGenerator<ConversationEvent, void>;
  /** Stops this turn, or withdraws its message if that still queues. It does nothing to a turn that has ended. */
  cancel(): Promise<void>;
}

const answerInput = optionsObject({ signal: signalInput });

export function turnOf(address: Address, messageId: string): Turn {
  return {
    messageId,
    async answer(options = {}) {
      const life = new Deadline(address.session.closing, checkInput(answerInput, options, "answer").signal);
      return life.run((signal) => withLink(address, (link) => awaitAnswer(link, messageId, signal)));
    },
    events: (options = {}) => follow(address, options, scopeOfTurn(messageId)),
    cancel: () => cancelTurn(address, messageId),
  };
}

function scopeOfTurn(messageId: string): ScopeOf {
  return async (link, { cursor, signal }) => {
    const status = await link.query("turn", { messageId }, { signal });
    if (status.state === "unknown") throw noSuchTurn(link, messageId);
    const isQueued = status.state === "queued";
    const known = isQueued ? undefined : (status.joined ?? messageId);
    let turn = cursor && known;
    const scope: Scope = {
      after: isQueued ? status.head : status.from - 1,
      isOver: status.state === "ended" && status.to <= (cursor?.seq ?? 0),
      has: (each) => each === turn,
      admit(entry) {
        if (entry.type === "message" && entry.id === messageId) turn = entry.turn;
        // The message may have been among the entries that are gone.
        if (entry.type === "gap") turn ??= known;
        const isPastEnd = status.state === "ended" && entry.seq >= status.to;
        scope.isOver = isPastEnd || (entry.type === "turn_end" && entry.turn === turn);
      },
    };
    return scope;
  };
}
