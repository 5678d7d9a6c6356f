import { type Conversation, specOf, type Turn } from "../state.ts";

const LONG_WAIT_MS = 10 * 60_000;

/** The time goes into the journal, not the system prompt, so that what was sent before stays the same and caches. */
export function tellTime(conversation: Conversation, turn: Turn): void {
  const { state, journal } = conversation;
  if (Date.now() - state.toldTimeAt < LONG_WAIT_MS) return;
  state.toldTimeAt = journal.append(turn.id, { type: "time", timeZone: specOf(conversation).timeZone }).at;
}
