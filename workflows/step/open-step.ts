import { SIZES } from "../../core/base/sizes.ts";
import { callsOf, type Entry, type EntryOf, entriesOf, type Reply } from "../../core/journal/entries.ts";
import type { Decision, Request } from "../../core/journal/request.ts";
import type { ConversationView } from "../state.ts";

/**
 * The reply whose calls are being run, and everything since. A step keeps no other state, which is what lets a new
 * run pick it up.
 */
export function openStep({
  state,
  journal,
}: ConversationView): { reply: EntryOf<"reply">; since: Entry[] } | undefined {
  const seq = state.turn?.openReply;
  const [reply, ...since] = (seq !== undefined && journal.after(seq - 1)) || [];
  return reply?.type === "reply" ? { reply, since } : undefined;
}

/** For code that runs inside a step. */
export function openReplyOf(conversation: ConversationView): EntryOf<"reply"> {
  return openStep(conversation)?.reply as EntryOf<"reply">;
}

export function stepEntries<Type extends Entry["type"]>(conversation: ConversationView, type: Type): EntryOf<Type>[] {
  const asksAfter = conversation.state.turn?.asksAfter;
  const since = asksAfter === undefined ? openStep(conversation)?.since : conversation.journal.after(asksAfter);
  return entriesOf(since ?? [], type);
}

/** The ids of the calls that have no outcome yet. */
export function openCalls(conversation: ConversationView): string[] {
  const step = openStep(conversation);
  if (!step) return [];
  const answered = new Set(entriesOf(step.since, "outcome").map(({ callId }) => callId));
  return callsOf(step.reply)
    .map(({ id }) => id)
    .filter((id) => !answered.has(id));
}

export function openRequests(conversation: ConversationView): Request[] {
  const requests = stepEntries(conversation, "request").map(({ request }) => request);
  return requests.filter(({ id }) => !decisionOn(conversation, id));
}

export function decisionOn(conversation: ConversationView, requestId: string): Decision | undefined {
  return stepEntries(conversation, "decision").find(({ decision }) => decision.requestId === requestId)?.decision;
}

/** Each call's share of its step's results, in bytes. */
export function resultLimitOf(reply: Reply): number {
  return Math.floor(SIZES.stepResults / callsOf(reply).length);
}

export function requestFor(
  conversation: ConversationView,
  callId: string,
  kind: Request["kind"],
): EntryOf<"request"> | undefined {
  return stepEntries(conversation, "request").find(
    ({ request }) => request.callId === callId && request.kind === kind && !request.agent,
  );
}
