import type { RefusalCode } from "../core/base/errors.ts";
import { jsonBytes } from "../core/base/json.ts";
import { SIZES } from "../core/base/sizes.ts";
import { pageOf } from "../core/journal/context.ts";
import { lastOf, type Position } from "../core/journal/entries.ts";
import { answerOf } from "../core/views/answer.ts";
import { infoOf } from "../core/views/events.ts";
import type {
  ContextPage,
  JournalPage,
  MessageRef,
  Queries,
  QueuedMessage,
  Status,
  TurnStatus,
} from "../core/wire/conversation.ts";
import { runningChildren } from "./children/children.ts";
import { refusalText } from "./errors.ts";
import { isWrongActor, rememberedRefusal } from "./inbox/unaccepted.ts";
import { isConflict, spanOf } from "./record.ts";
import { type ConversationView, firstRunIdOf } from "./state.ts";
import { openCalls, openRequests } from "./step/open-step.ts";

export function turnStatus(conversation: ConversationView, ref: MessageRef): TurnStatus {
  const { state, journal } = conversation;
  if (isWrongActor(state, ref)) return notAccepted("wrong_actor");
  if (isConflict(conversation, ref)) return notAccepted("conflict");
  const { messageId } = ref;
  const span = spanOf(state, messageId);
  if (!span) {
    const isWaiting = state.turn?.id === messageId || state.inbox.some(({ id }) => id === messageId);
    return isWaiting ? { state: "queued", head: journal.head.seq } : notAccepted(rememberedRefusal(state, ref));
  }
  const { from, to, joined, retried } = span;
  if (to === undefined) return { state: "running", from, joined, retried };
  const entries = journal.after(from - 1)?.filter(({ seq, turn }) => seq <= to && turn === (joined ?? messageId));
  const answer = entries && answerOf(entries);
  if (!entries || jsonBytes(answer) > SIZES.page) return { state: "ended", from, to, joined, retried };
  return { state: "ended", from, to, joined, retried, answer, error: lastOf(entries, "turn_end")?.error };
}

function notAccepted(code: RefusalCode | undefined): TurnStatus {
  return { state: "unknown", refusal: code && { code, message: refusalText(code) } };
}

export function queuedMessages({ state: { turn, inbox }, unrecorded }: ConversationView): QueuedMessage[] {
  const starting = turn && unrecorded.get(turn.id);
  return [...(starting ? [starting] : []), ...inbox].map((message) => ({
    messageId: message.id,
    text: message.text,
    attachments: infoOf(message.attachments),
    whenBusy: message.whenBusy ?? "queue",
    at: new Date(message.sentAt).toISOString(),
  }));
}

export function status(conversation: ConversationView): Status {
  const { actor, turn, inbox } = conversation.state;
  return {
    actorId: actor?.id,
    actor,
    turn: turn?.id ?? inbox[0]?.id,
    queued: inbox.map(({ id }) => id),
    requests: openRequests(conversation),
    children: runningChildren(conversation),
  };
}

export function remains({ state: { spent, undo, children } }: ConversationView): ReturnType<Queries["remains"]> {
  const uncounted = children.flatMap(({ kind, report, workflowId }) =>
    kind === "agent" && !report?.usage ? workflowId : [],
  );
  return { usage: spent.usage, undoable: undo?.calls, uncounted };
}

export function journalPage(
  conversation: ConversationView,
  { after = 0, hash, own, ranges }: Parameters<Queries["journal"]>[0],
): JournalPage {
  const { state, journal, writing } = conversation;
  const calling = state.turn && conversation.gate.hasCalls && { turn: state.turn.id, callIds: openCalls(conversation) };
  const until = own ? journal.from : journal.heldFrom;
  const entries = after + 1 < until ? undefined : journal.after(after);
  const earlier = { until, segments: journal.earlier };
  const page = entries
    ? { entries: pageOf(entries, SIZES.page) }
    : { entries: [], earlier, firstRunId: firstRunIdOf(conversation) };
  const children = state.children.length > 0 ? runningChildren(conversation) : undefined;
  const wasReset = (hash && journal.contradicts({ seq: after, hash })) || undefined;
  const { seq: head, hash: headHash } = journal.head;
  const { id: actorId, tenant } = (after === 0 && state.actor) || {};
  const replaced = ranges && state.replaced;
  return {
    ...page,
    replaced,
    head,
    headHash,
    actorId,
    tenant,
    wasReset,
    writing,
    calling: calling || undefined,
    children,
  };
}

export function contextPage({ journal }: ConversationView, after: Position): ContextPage {
  const isIn = (entry: Position): boolean => entry.seq === after.seq && entry.hash === after.hash;
  const continues = journal.has(after) || journal.context.some(isIn);
  const wanted = continues ? journal.context.filter(({ seq }) => seq > after.seq) : journal.context;
  const entries = pageOf(wanted, SIZES.page);
  return { entries, continues, more: entries.length < wanted.length };
}
