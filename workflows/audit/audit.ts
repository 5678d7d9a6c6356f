import { CancellationScope, condition, workflowInfo } from "@temporalio/workflow";
import { actorFields } from "../../core/base/actor.ts";
import { hashOf } from "../../core/base/hash.ts";
import { wholeFrom } from "../../core/journal/context.ts";
import { approverOf, factsOf, isAudited } from "../../core/views/audit-facts.ts";
import type { BaseTask } from "../../core/wire/activities.ts";
import { AUDIT_VERSION, type AuditFact, type AuditScope, type Unaudited } from "../../core/wire/audit.ts";
import { actorOf, type Conversation, type ConversationView, firstRunIdOf, type State } from "../state.ts";
import { decisionOn, requestFor } from "../step/open-step.ts";
import { deliverFacts } from "./writer.ts";

export interface AuditState {
  on: boolean;
  /** A journal position. The entries up to it are in the audit store, or on their way in a flush. */
  mark: number;
  /** Flushes under way. A rollover waits for them only once it has begun, or a slow store could put it off for ever. */
  flushes: number;
}

const TURNED_OFF = "No worker has OUTLAST_AUDIT any more, so this conversation goes on without audit records.";

/** Flushes whenever records are due and no model call is coming to take them. It lasts as long as the run. */
export async function keepAudit(conversation: Conversation, isPaused: () => boolean): Promise<never> {
  for (;;) {
    await condition(() => isBehind(conversation) && (isPaused() || isCompactedPastMark(conversation)));
    await flush(conversation);
  }
}

/** Whether records are still to be written. */
export function owesAudit(conversation: ConversationView): boolean {
  return isBehind(conversation) || Boolean(conversation.state.audit?.flushes);
}

export function wantsAudit({ state }: ConversationView): true | undefined {
  return (state.audit?.on ?? state.parent?.audited) || undefined;
}

/** Turns audit on or off, as the worker that resolved the agent has it. Returns warnings. */
export function switchAudit(conversation: Conversation, on: boolean): string[] {
  if (!on && !wantsAudit(conversation)) return [];
  if (!on) flushAudit(conversation);
  auditOf(conversation.state).on = on;
  return on ? [] : [TURNED_OFF];
}

/** Writes what is due now, under the name of the agent that has the conversation. */
export function flushAudit(conversation: Conversation): void {
  if (isBehind(conversation)) void flush(conversation);
}

/** The entries that the next model activity must write to the audit. It has them anyway, in its context. */
export function unauditedForModel(conversation: Conversation): Unaudited | undefined {
  if (!isBehind(conversation) || isCompactedPastMark(conversation)) return undefined;
  const { journal } = conversation;
  const unaudited = unauditedOf(conversation);
  if (journal.after(unaudited.after)?.some((entry) => isAudited(entry, unaudited.scope))) return unaudited;
  auditOf(conversation.state).mark = journal.head.seq;
  return undefined;
}

/** A model call has met a worker with audit, which wrote the entries up to `through`. */
export function acknowledgeAudit(state: State, through: number): void {
  const audit = auditOf(state);
  audit.on = true;
  audit.mark = Math.max(audit.mark, through);
}

/** What a `once` call's intent needs. With it, a worker without audit hands the call back. */
export function auditForCall(conversation: ConversationView, callId: string): BaseTask["audit"] {
  if (!wantsAudit(conversation)) return undefined;
  const request = requestFor(conversation, callId, "approval")?.request;
  const decision = request && decisionOn(conversation, request.id);
  return { root: conversation.state.parent?.root, ...(decision && approverOf(decision)) };
}

/** A flush cannot fail, since an audit writer takes what the store does not. So the mark moves before it is done. */
async function flush(conversation: Conversation): Promise<void> {
  const { journal } = conversation;
  const audit = auditOf(conversation.state);
  const unaudited = unauditedOf(conversation);
  const facts = [...gapIn(unaudited, journal.heldFrom), ...factsOf(journal.held, unaudited)];
  audit.mark = journal.head.seq;
  if (facts.length === 0) return;
  audit.flushes += 1;
  await CancellationScope.nonCancellable(() => deliverFacts({ version: AUDIT_VERSION, scope: unaudited.scope, facts }));
  audit.flushes -= 1;
}

/** Entries from a time without audit, which this run no longer holds. */
function gapIn({ origin, after }: Unaudited, heldFrom: number): AuditFact[] {
  const entries = heldFrom - 1 - after;
  return entries > 0
    ? [{ id: hashOf(origin, after, heldFrom), kind: "gap", at: new Date().toISOString(), entries }]
    : [];
}

function auditOf(state: State): AuditState {
  state.audit ??= { on: false, mark: 0, flushes: 0 };
  return state.audit;
}

function isBehind({ state: { audit }, journal }: ConversationView): boolean {
  return audit?.on === true && audit.mark < journal.head.seq;
}

/** A compaction or an edit has taken entries past the mark out of the context, where a model call would look for them. */
function isCompactedPastMark({ state, journal }: ConversationView): boolean {
  return wholeFrom(journal.context) - 1 > (state.audit?.mark ?? 0);
}

function unauditedOf(conversation: ConversationView): Unaudited {
  const after = conversation.state.audit?.mark ?? 0;
  return { scope: auditScopeOf(conversation), origin: firstRunIdOf(conversation), after };
}

export function auditScopeOf(conversation: ConversationView): AuditScope {
  const { agent, parent } = conversation.state;
  return { conversation: workflowInfo().workflowId, root: parent?.root, agent, ...actorFields(actorOf(conversation)) };
}
