import { hashOf } from "../../core/base/hash.ts";
import { callsOf, type EntryOf, textOf } from "../../core/journal/entries.ts";
import { CANCELLED, TurnStop } from "../errors.ts";
import { type Conversation, type ConversationView, modelOf, specOf, type Turn } from "../state.ts";
import { isPastSteps, stepLimit } from "./limits.ts";
import { openReplyOf, stepEntries } from "./open-step.ts";

const REMEMBERED_CALLS = 128;
/** A repeating model is warned this many steps before it is stopped. */
const WARNINGS = 2;
const REPEATING = "You have made the same calls before, with the same results. Do something else, or answer now.";

/** Whether a reply ends its turn with an answer. It throws if the reply ends the turn without one. */
export function isAnswer(conversation: ConversationView, turn: Turn, reply: EntryOf<"reply">): boolean {
  if (reply.stop === "blocked") throw new TurnStop("blocked", textOf(reply) || "A guardrail blocked the turn.");
  if (callsOf(reply).length > 0) return false;
  if (reply.stop === "length") {
    const { label, maxTokens } = modelOf(conversation, turn);
    throw new TurnStop("output_limit", `The reply of ${label} was cut off. Raise its maxTokens (${maxTokens}).`);
  }
  if (isPastSteps(conversation, reply.step) && (reply.correction || !textOf(reply))) throw stepLimit(conversation);
  return reply.correction === undefined;
}

/** Looks at a finished step, and corrects or stops a model that is getting nowhere. */
export function reviewStep(conversation: Conversation, turn: Turn): void {
  const reply = openReplyOf(conversation);
  const outcomes = stepEntries(conversation, "outcome").filter(({ parentCallId }) => !parentCallId);
  if (turn.cancelled) throw new TurnStop(CANCELLED.reason, CANCELLED.message);
  turn.calls += outcomes.length;
  countBadReply(conversation, turn, { reply, outcomes });
  countRepeat(conversation, turn, { reply, outcomes });
  if (reply.correction) conversation.journal.append(turn.id, { type: "notice", text: reply.correction });
}

interface Step {
  reply: EntryOf<"reply">;
  outcomes: EntryOf<"outcome">[];
}

function countBadReply(conversation: ConversationView, turn: Turn, { reply, outcomes }: Step): void {
  const { limits, invalidCallsMessage, output } = specOf(conversation);
  turn.badReplies = outcomes.every(({ status }) => status === "invalid") ? turn.badReplies + 1 : 0;
  if (turn.badReplies < limits.invalidCalls) return;
  const last = outcomes.at(-1)?.error?.message ?? reply.correction;
  const message = `The model gave ${turn.badReplies} unusable replies in a row (limits.invalidCalls). It was last told: ${last}`;
  throw new TurnStop(
    output && outcomes.length === 0 ? "invalid_output" : "invalid_calls",
    invalidCallsMessage ?? message,
  );
}

function countRepeat(conversation: Conversation, turn: Turn, { reply, outcomes }: Step): void {
  const limit = specOf(conversation).limits.repeatedCalls;
  const inputs = new Map(callsOf(reply).map(({ id, input }) => [id, input]));
  const seen = outcomes
    .filter(({ status }) => status !== "invalid")
    .map(({ callId, tool, result, error, whole, attachments }) =>
      hashOf(tool, inputs.get(callId), result, error?.kind, whole, attachments).slice(0, 12),
    );
  const fresh = seen.filter((key) => !turn.seenCalls.includes(key));
  turn.repeats = seen.length > 0 && fresh.length === 0 ? turn.repeats + 1 : 0;
  turn.seenCalls = [...turn.seenCalls, ...fresh].slice(-REMEMBERED_CALLS);

  const times = turn.repeats + 1;
  if (times >= limit) {
    const calls = [...new Set(outcomes.map(({ tool }) => tool))].join(", ");
    throw new TurnStop(
      "repeating",
      `The model called ${calls} ${times} times for the same result (limits.repeatedCalls).`,
    );
  }
  if (turn.repeats > 0 && times >= limit - WARNINGS) {
    conversation.journal.append(turn.id, { type: "notice", text: REPEATING });
  }
}
