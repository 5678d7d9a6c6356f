import { condition, defineSignal, defineUpdate, setHandler, workflowInfo } from "@temporalio/workflow";
import { actorFields } from "../../core/base/actor.ts";
import { hashOf } from "../../core/base/hash.ts";
import type { LateOutcome } from "../../core/journal/entries.ts";
import type { Decision } from "../../core/journal/request.ts";
import { lateFactOf } from "../../core/views/audit-facts.ts";
import { AUDIT_VERSION } from "../../core/wire/audit.ts";
import { type Holder, hasEnded, withOutcome } from "../../core/wire/claim.ts";
import type { Updates } from "../../core/wire/conversation.ts";
import { ENDED_SIGNAL, requestIdOf, requestOf, type Undelivered, type UnknownStart } from "../../core/wire/unknown.ts";
import { deliverFacts } from "../audit/writer.ts";
import { asDelivered, deliverStandalone } from "../calls/attempts.ts";
import { prepareStandalone } from "../calls/task.ts";
import { settledOutcome } from "../calls/unknown.ts";
import { signalTo } from "../children/signals.ts";
import { refusal, requireFormat } from "../errors.ts";
import { perRun } from "../per-run.ts";
import { checkAnswer, checkForm } from "../requests/decisions.ts";
import { notifyStandalone } from "../requests/notices.ts";
import { noteOnClaim } from "./notes.ts";

const run = perRun((): { undelivered?: Undelivered } => ({}));

/** Lists one unknown outcome for operators, until one of them settles it or the tool reports how it ended. */
export async function outlastUnknown(start: UnknownStart): Promise<Undelivered | undefined> {
  requireFormat(start.version);
  const { task, tool } = start.holder.call;
  const request = requestOf(start.holder);
  const news: Holder[] = hasEnded(start.holder) ? [start.holder] : [];
  let settling: { decision: Updates["decide"]; done: Promise<void> } | undefined;
  let isOpen = news.length === 0;

  const check = (decision: Updates["decide"]): void => {
    checkForm(decision);
    if (decision.nonce !== undefined && decision.nonce === settling?.decision.nonce) return;
    const by = settling ? `, by ${settling.decision.by}` : "";
    if (!isOpen) throw refusal("already_answered", `${request.id} was already settled${by}.`);
    checkAnswer(request, decision);
  };
  const decide = (decision: Updates["decide"]): Promise<void> => {
    check(decision);
    isOpen = false;
    settling ??= { decision, done: settle(start, decision) };
    return settling.done;
  };
  setHandler(defineUpdate<void, [Updates["decide"]]>("decide"), decide, { validator: check });
  setHandler(defineSignal<[Holder]>(ENDED_SIGNAL), (holder) => {
    isOpen = false;
    news.push(holder);
  });

  // With `onUnknown: "hold"`, the conversation opens the request itself and runs `onRequest`.
  if (isOpen && task.claim.notifies && !tool.holds) {
    const notice = { agent: task.agent, actor: task.actor, request, workflowId: start.holder.workflowId };
    void notifyStandalone(notice, () => isOpen);
  }
  await condition(() => !isOpen);
  await settling?.done.catch(() => {});
  for (let holder = news.shift(); holder; holder = news.shift()) {
    if (holder.source === "tool") await tellConversation(start.holder, holder);
  }
  return run().undelivered;
}

async function settle({ claim, holder }: UnknownStart, { nonce: _, ...decision }: Updates["decide"]): Promise<void> {
  const { task, tool } = holder.call;
  const { result } = decision;
  const delivered =
    result === undefined ? undefined : asDelivered(await deliverStandalone(prepareStandalone(tool, task), result));
  const settled = withOutcome(holder, settledOutcome(decision, delivered), "operator");
  const recorded = await noteOnClaim({ names: [claim], note: { type: "report", holder: settled } });
  if (recorded?.source === "operator") return tellConversation(holder, settled, decision);
  if (recorded?.source === "tool") await tellConversation(holder, recorded);
  throw refusal("already_answered", `${decision.requestId} was settled a moment ago, by the call's own outcome.`);
}

/** The conversation's journal passes it on to the model and the audit. If it cannot, the audit is told from here. */
async function tellConversation(
  { id, call: { task, tool } }: UnknownStart["holder"],
  { outcome }: Holder,
  settlement?: Decision,
): Promise<void> {
  const { turn, callId, agent, actor, input, hook, audit, home } = task;
  const { result = null, error, note, whole, cut, attachments, undo } = outcome ?? {};
  const decision = settlement && { ...settlement, result: undefined };
  const requestId = requestIdOf(id);
  const late: LateOutcome = {
    callId,
    tool: tool.name,
    result,
    error,
    note,
    whole,
    cut,
    attachments,
    requestId,
    decision,
    undo,
  };
  const tell = (to: string, subAgent?: string): Promise<boolean> =>
    signalTo(to, "late", { ...late, turn, actorId: actor.id, tenant: actor.tenant, subAgent }).then(
      () => true,
      () => false,
    );
  // A sub-agent that has ended has left its undos to the conversation at the top.
  const { root } = task.claim;
  if (!hook && (tool.undo || tool.policy.undoes) && root !== home.workflowId) await tell(root, home.workflowId);
  // The model knows nothing of a hook's calls.
  if (!hook && (await tell(home.workflowId))) return;
  if (!hook) run().undelivered = { workflowId: home.workflowId, late };
  if (!audit) return;
  const own = { id: hashOf(workflowInfo().runId, late), at: new Date().toISOString(), turn, hook };
  const scope = { conversation: home.workflowId, root: audit.root, agent, ...actorFields(actor) };
  await deliverFacts({ version: AUDIT_VERSION, scope, facts: [{ ...own, ...lateFactOf(late, { input }) }] });
}
