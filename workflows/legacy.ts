// Earlier releases recorded only wording where there is now a kind. These copies of that wording must never change.
import { type Entry, entriesOf } from "../core/journal/entries.ts";
import type { HandedBack } from "../core/wire/activities.ts";

const NO_AUDIT = "This conversation is audited, and no worker with OUTLAST_AUDIT took the work.";
const ANSWER_NOW =
  "You have no steps left and cannot call tools. Answer from what you have, and say what is unfinished.";
const STEPS_AGAIN = "You have more steps now, and may call tools again.";

/** `HandedBack.lacks`, for a result that was recorded without it. */
export function legacyLacks({ handedBack }: HandedBack): HandedBack["lacks"] {
  return handedBack === NO_AUDIT ? "audit" : undefined;
}

/** `Turn.answerNowSeq`, for a turn that was carried over without it. */
export function legacyAnswerNowSeq(context: readonly Entry[], turn: string): number | undefined {
  const told = entriesOf(context, "notice").findLast(({ text }) => text === ANSWER_NOW || text === STEPS_AGAIN);
  return told?.turn === turn && told.text === ANSWER_NOW ? told.seq : undefined;
}
