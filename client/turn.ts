import { Deadline } from "../core/base/abort.ts";
import { optionsObject } from "../core/checks/options.ts";
import type { UndoReport } from "../core/journal/undo.ts";
import type { Answer } from "../core/views/answer.ts";
import type { ConversationEvent } from "../core/views/events.ts";
import type { MessageRef } from "../core/wire/conversation.ts";
import type { ActorOptions } from "./connection/actor.ts";
import { checkInput, signalInput } from "./connection/input.ts";
import { type Address, withLink } from "./connection/link.ts";
import { cancelMessage } from "./control.ts";
import { type FollowOptions, follow, type Scope, type ScopeOf } from "./follow/follow.ts";
import { acceptedTurn, awaitAnswer } from "./read/answer.ts";
import { retryTurn } from "./retry.ts";
import type { StartArgs } from "./start.ts";
import { undoTurn } from "./undo.ts";

/** The turn that a message started, or joined by steering. The handle holds no state, so any process can make one. */
export interface Turn<A = Answer> {
  readonly messageId: string;
  /**
   * Waits through any restart or outage. It rejects with a TurnError if the turn ends without an answer, and with a
   * ConversationError if the message was refused after `send` had resolved.
   */
  answer(options?: { signal?: AbortSignal | undefined }): Promise<A>;
  /** From the turn's message to its end, past any failure that has been retried. */
  events(options?: FollowOptions): AsyncGenerator<ConversationEvent, void>;
  /** Stops this turn, or withdraws its message if that queues or has yet to arrive. It needs no worker. */
  cancel(): Promise<void>;
  /**
   * Goes on from the last recorded step of a turn that failed, and resolves to this turn once it does. It does nothing
   * to a turn that is running or has an answer, so it is safe to repeat. It rejects with `not_retryable` if the turn
   * was cancelled or blocked, or is no longer the last.
   */
  retry(): Promise<Turn<A>>;
  /**
   * Runs the `undo` of this turn's calls, newest first, and resolves to what was undone and what was not. It stops a
   * turn that is running. It is safe to repeat. A `signal` ends only the wait.
   */
  undo(options?: { signal?: AbortSignal | undefined }): Promise<UndoReport>;
}

const answerInput = optionsObject({ signal: signalInput });

export function turnOf(
  address: Address,
  messageId: string,
  { start, actor, ...asker }: Omit<MessageRef, "messageId"> & { start?: StartArgs; actor?: ActorOptions } = {},
): Turn {
  const ref: MessageRef = { ...asker, messageId };
  const turn: Turn = {
    messageId,
    async answer(options = {}) {
      const lifetime = new Deadline(address.session.closing, checkInput(answerInput, options, "answer").signal);
      return lifetime.run((signal) => withLink(address, (link) => awaitAnswer(link, ref, signal)));
    },
    events: (options = {}) => follow(address, options, scopeOfTurn(ref)),
    cancel: () => cancelMessage(address, ref, start),
    undo: (options = {}) =>
      withLink(address, (link) => undoTurn(link, ref, checkInput(answerInput, options, "undo").signal)),
    async retry() {
      await withLink(address, (link) => link.inOrder(() => retryTurn(link, ref, actor)));
      return turn;
    },
  };
  return turn;
}

function scopeOfTurn(ref: MessageRef): ScopeOf {
  const { messageId } = ref;
  return async (link, { cursor, signal }) => {
    const status = await acceptedTurn(link, ref, signal);
    const isQueued = status.state === "queued";
    const known = isQueued ? undefined : (status.joined ?? messageId);
    const retried = (!isQueued && status.retried) || 0;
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
        scope.isOver = isPastEnd || (entry.type === "turn_end" && entry.turn === turn && entry.seq > retried);
      },
    };
    return scope;
  };
}
