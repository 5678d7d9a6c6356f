import { COUNTS } from "../../core/base/sizes.ts";
import { deedToolsOf, hasDeeds, readToolsOf, unsettledOf } from "../../core/journal/deeds.ts";
import type { Serves } from "../../core/wire/effect.ts";
import type { Line, Replacing } from "../../core/wire/rewind.ts";
import { spanOf } from "../record.ts";
import { type ConversationView, firstRunIdOf, type StateView } from "../state.ts";

export function lineOf(conversation: ConversationView, messageId: string | undefined): Line {
  const { state, journal, unrecorded } = conversation;
  const waiting = messageId === undefined ? [...unrecorded.values()].at(-1) : unrecorded.get(messageId);
  const { actor, forked, imported } = state;
  return {
    head: journal.head.seq,
    firstRunId: firstRunIdOf(conversation),
    agent: state.earlierAgents && state.agent,
    near: messageId === undefined ? undefined : spanOf(state, messageId)?.from,
    pending: waiting && { id: waiting.id, text: waiting.text, attachments: waiting.attachments },
    runningFrom: state.turn?.from,
    readTools: readToolsOf(journal.spec),
    ...deedToolsOf(journal.spec),
    ...{ actor, forked, imported },
  };
}

/** False if the message is known not to be on the current line. An old one can only be looked for in the journal. */
export function mayBeReplaced({ state, unrecorded }: ConversationView, messageId: string): boolean {
  if (unrecorded.has(messageId)) return true;
  const span = spanOf(state, messageId);
  if (!span) return state.recent.length >= COUNTS.recentMessages;
  const place = span.place ?? span.from;
  return !state.replaced?.ranges.some(({ from, to }) => from < place && place <= to);
}

/** What the calls that serve `message` take over from the turns that it replaced, or that its fork left behind. */
export function takenOverBy(
  { replacing, forked }: StateView,
  message: string,
): Pick<Serves, "replacesSince" | "keyed" | "inherits"> {
  const { since: replacesSince, keyed }: Partial<Replacing> = replacing?.message === message ? replacing : {};
  const { deeds, keys } = forked?.message === message ? forked : { deeds: forked && unsettledOf(forked.deeds) };
  return { replacesSince, keyed, inherits: deeds && (keys || hasDeeds(deeds)) ? { deeds, keys } : undefined };
}
