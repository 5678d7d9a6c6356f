// A workflow that started a run as its child cannot read the journal. So that run's result always has the answer.
import { jsonBytes } from "../core/base/json.ts";
import { SIZES } from "../core/base/sizes.ts";
import { lastOf } from "../core/journal/entries.ts";
import { type Answer, answerOf } from "../core/views/answer.ts";
import type { TurnStatus } from "../core/wire/conversation.ts";
import type { Conversation, ConversationView, State } from "./state.ts";

type Earlier = NonNullable<State["awaited"]>;

const KEPT_WARNINGS = 20;

/** Before a rollover, keeps the calls that the next run may not hold. */
export function rememberCalls(conversation: Conversation): void {
  if (!conversation.state.awaited) return;
  const { calls, abridged } = wholeAnswer(conversation, conversation.state.awaited);
  conversation.state.awaited = { calls, abridged };
}

export function withAnswer(conversation: ConversationView, status: TurnStatus): TurnStatus {
  const { awaited } = conversation.state;
  if (!awaited || status.state !== "ended" || status.answer) return status;
  const error = lastOf(conversation.journal.held, "turn_end")?.error;
  return { ...status, answer: wholeAnswer(conversation, awaited), error };
}

function wholeAnswer({ journal }: ConversationView, earlier: Earlier): Answer {
  const answer = answerOf(journal.held);
  const calls = [...new Map([...earlier.calls, ...answer.calls].map((call) => [call.id, call])).values()];
  const { warnings } = answer;
  const kept = newestWithin(calls, SIZES.runCalls);
  return {
    ...answer,
    calls: kept,
    ...(warnings && { warnings: warnings.slice(-KEPT_WARNINGS) }),
    ...((earlier.abridged || kept.length < calls.length) && { abridged: true }),
  };
}

function newestWithin<T>(items: T[], bytes: number): T[] {
  let left = bytes;
  const tooMuch = items.findLastIndex((item) => {
    left -= jsonBytes(item) + 1;
    return left < 0;
  });
  return items.slice(tooMuch + 1);
}
