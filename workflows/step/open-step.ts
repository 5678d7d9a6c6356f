import { SIZES } from "../../core/base/sizes.ts";
import {
  type Call,
  callsOf,
  callsStartedBy,
  type Entry,
  type EntryOf,
  entriesOf,
  type InScript,
  type Reply,
} from "../../core/journal/entries.ts";
import type { Decision, Request } from "../../core/journal/request.ts";
import type { ToolSpec } from "../../core/journal/spec.ts";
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
  const [reply, ...since] = seq === undefined ? [] : journal.heldAfter(seq - 1);
  return reply?.type === "reply" && reply.seq === seq ? { reply, since } : undefined;
}

/** For code that runs inside a step. */
export function openReplyOf(conversation: ConversationView): EntryOf<"reply"> {
  return openStep(conversation)?.reply as EntryOf<"reply">;
}

export function stepEntries<Type extends Entry["type"]>(conversation: ConversationView, type: Type): EntryOf<Type>[] {
  const asksAfter = conversation.state.turn?.asksAfter;
  const since = asksAfter === undefined ? openStep(conversation)?.since : conversation.journal.heldAfter(asksAfter);
  return entriesOf(since ?? [], type);
}

/** The reply's calls, and then those of its scripts. A script's call that has ended may be missing. */
export function stepCalls(conversation: ConversationView): (Call & InScript)[] {
  const step = openStep(conversation);
  return step ? [step.reply, ...step.since].flatMap(callsStartedBy) : [];
}

/** A script's call brings its own tool, if the agent's spec does not list that. */
export function toolOfCall(conversation: ConversationView, call: Pick<Call, "id" | "tool">): ToolSpec | undefined {
  return (
    conversation.journal.spec?.tools.find(({ name }) => name === call.tool) ??
    stepEntries(conversation, "script_call").find((inner) => inner.call.id === call.id)?.tool
  );
}

/** The ids of the calls that have no outcome yet. */
export function openCalls(conversation: ConversationView): string[] {
  const step = openStep(conversation);
  if (!step) return [];
  const answered = new Set(entriesOf(step.since, "outcome").map(({ callId }) => callId));
  return stepCalls(conversation)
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
