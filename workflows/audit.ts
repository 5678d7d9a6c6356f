import { CancellationScope, condition, workflowInfo } from "@temporalio/workflow";
import { AUDIT_VERSION, type AuditFact, type Unaudited } from "../core/audit.ts";
import { approverOf, factsOf, isAudited } from "../core/audit-facts.ts";
import { hashOf } from "../core/hash.ts";
import { lastOf } from "../core/journal.ts";
import type { BaseTask } from "../core/work.ts";
import { deliverFacts } from "./audit-courier.ts";
import { onlyWaits } from "./calls.ts";
import { requestFor } from "./requests.ts";
import { actorOf, type Conversation } from "./state.ts";
import { decisionOn } from "./step.ts";

export interface AuditState {
  on: boolean;
  /** The entries up to here are in the store, or on their way in a flush. */
  mark: number;
}

const TURNED_OFF = "No worker has OUTLAST_AUDIT any more, so this conversation goes on without audit records.";

/** Flushes whenever records are due and no model call is coming to take them. It lasts as long as the run. */
export async function keepAudit(conversation: Conversation): Promise<never> {
  const isDue = (): boolean =>
    !conversation.state.turn || conversation.frozen || onlyWaits(conversation) || isCut(conversation);
  for (;;) {
    await condition(() => owesAudit(conversation) && isDue());
    await flush(conversation);
  }
}

export function owesAudit({ state: { audit }, journal }: Conversation): boolean {
  return audit?.on === true && audit.mark < journal.head.seq;
}

export function wantsAudit({ state }: Conversation): true | undefined {
  return (state.audit?.on ?? state.parent?.audited) || undefined;
}

/** Follows the worker that has resolved the agent. Returns warnings. */
export function switchAudit(conversation: Conversation, on: boolean): string[] {
  const { state } = conversation;
  if (!on && !wantsAudit(conversation)) return [];
  if (!on && owesAudit(conversation)) void flush(conversation);
  state.audit = { on, mark: state.audit?.mark ?? 0 };
  return on ? [] : [TURNED_OFF];
}

/** What a model call is to write on its way. It has those entries anyway, in its context. */
export function unauditedForModel(conversation: Conversation): Unaudited | undefined {
  if (!owesAudit(conversation) || isCut(conversation)) return undefined;
  const { state, journal } = conversation;
  const unaudited = unauditedOf(conversation);
  if (journal.after(unaudited.after)?.some((entry) => isAudited(entry, unaudited.scope))) return unaudited;
  state.audit = { on: true, mark: journal.head.seq };
  return undefined;
}

/** A model call has met a worker with audit, which wrote the entries up to `through`. */
export function acknowledgeAudit({ state }: Conversation, through: number): void {
  state.audit = { on: true, mark: Math.max(state.audit?.mark ?? 0, through) };
}

/** What a `once` call's intent needs. With it, a worker without audit hands the call back. */
export function auditForCall(conversation: Conversation, callId: string): BaseTask["audit"] {
  if (!wantsAudit(conversation)) return undefined;
  const request = requestFor(conversation, callId, "approval")?.request;
  const decision = request && decisionOn(conversation, request.id);
  return { root: conversation.state.parent?.root, ...(decision && approverOf(decision)) };
}

/** It cannot fail, so the mark moves at once. No rollover and no end comes before it is done. */
async function flush(conversation: Conversation): Promise<void> {
  const { state, journal } = conversation;
  const unaudited = unauditedOf(conversation);
  const held = journal.after(journal.heldFrom - 1) ?? [];
  const facts = [...gapIn(unaudited, journal.heldFrom), ...factsOf(held, unaudited)];
  state.audit = { on: true, mark: journal.head.seq };
  if (facts.length === 0) return;
  conversation.notifying += 1;
  await CancellationScope.nonCancellable(() => deliverFacts({ version: AUDIT_VERSION, scope: unaudited.scope, facts }));
  conversation.notifying -= 1;
}

/** Entries from a time without audit, which this run no longer holds. */
function gapIn({ origin, after }: Unaudited, heldFrom: number): AuditFact[] {
  const entries = heldFrom - 1 - after;
  return entries > 0
    ? [{ id: hashOf(origin, after, heldFrom), kind: "gap", at: new Date().toISOString(), entries }]
    : [];
}

/** Compaction has taken entries past the mark out of the context, where a model call would look for them. */
function isCut({ state, journal }: Conversation): boolean {
  return (lastOf(journal.context, "compaction")?.through ?? 0) > (state.audit?.mark ?? 0);
}

function unauditedOf(conversation: Conversation): Unaudited {
  const { agent, parent, audit } = conversation.state;
  const { workflowId, firstExecutionRunId } = workflowInfo();
  const scope = { conversation: workflowId, root: parent?.root, agent, actor: actorOf(conversation).id };
  return { scope, origin: firstExecutionRunId, after: audit?.mark ?? 0 };
}
