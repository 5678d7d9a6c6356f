// What earlier releases left unrecorded is read from their wording and defaults. These copies must never change.
import { DEFAULTS } from "../core/base/defaults.ts";
import { toMs } from "../core/base/time.ts";
import { type Entry, entriesOf } from "../core/journal/entries.ts";
import type { ModelSpec } from "../core/journal/spec.ts";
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

/** `ModelSpec.outageMs`, for a spec that was recorded without it: a model with the default `retry` is waited for. */
export function legacyOutageMs({ retry }: ModelSpec, hasBackup: boolean): number {
  const { attempts, delayMs, factor, maxDelayMs } = retry;
  const isDefault = attempts === (hasBackup ? 3 : 6) && delayMs === 1000 && factor === 2 && maxDelayMs === 30_000;
  return isDefault ? toMs(DEFAULTS.model.outage) : 0;
}
