import { ApplicationFailure, CancellationScope, CancelledFailure, condition, patched } from "@temporalio/workflow";
import { lastOf } from "../core/journal/entries.ts";
import { FORMAT_VERSION, type Start, type WorkflowResult } from "../core/wire/conversation.ts";
import { keepAudit, owesAudit } from "./audit/audit.ts";
import { noteLiveTask } from "./calls/inline.ts";
import { watchInheritedChildren } from "./children/children.ts";
import { setHandlers } from "./handlers.ts";
import { hasWork, idle } from "./idle.ts";
import { acceptMessage, cancelEverything } from "./inbox/inbox.ts";
import { showDetailsOf } from "./operator/details.ts";
import { keepFindable, publishFacts } from "./operator/search.ts";
import { reportTelemetry } from "./operator/telemetry.ts";
import { turnStatus } from "./queries.ts";
import { contentHashFor } from "./record.ts";
import { runFailure } from "./refusal.ts";
import { acceptRetry } from "./retry.ts";
import { beginScheduledRun, superviseScheduledRun } from "./schedule/schedule.ts";
import { type Carried, type Conversation, openConversation } from "./state.ts";
import { runTurn } from "./turn.ts";

/** One conversation: it runs a turn for each message until it is ended or cancelled. */
export async function outlastConversation(start: Start, carried?: Carried): Promise<WorkflowResult> {
  if (start?.version !== FORMAT_VERSION || typeof start.agent !== "string") {
    const expected = `{ "version": ${FORMAT_VERSION}, "agent": "<name>" }`;
    const message = `This worker takes ${expected}. For a later version, upgrade Outlast.`;
    // A plain error fails only the task, so a run that a newer worker began waits for one.
    throw carried || start?.parent ? new Error(message) : ApplicationFailure.nonRetryable(message);
  }
  const cancelRequested = CancellationScope.current().cancelRequested;
  // A cancel stops turns through their own scopes, so that each can still close its calls.
  return CancellationScope.nonCancellable(() => {
    const conversation = openConversation(start.agent, start.single === true, carried);
    reportTelemetry(conversation);
    conversation.journal.watch(noteLiveTask);
    if (start.schedule) beginScheduledRun(conversation, start.schedule);
    cancelRequested.catch(() => cancelEverything(conversation));
    conversation.state.parent ??= start.parent;
    if (start.message) acceptMessage(conversation, start.message);
    if (start.retry) acceptRetry(conversation, start.retry);
    watchInheritedChildren(conversation);
    setHandlers(conversation);
    void keepAudit(conversation);
    showDetailsOf(conversation);
    void keepFindable(conversation);
    const conversing = converse(conversation);
    return conversation.state.schedule ? superviseScheduledRun(conversation, conversing) : conversing;
  });
}

async function converse(conversation: Conversation): Promise<WorkflowResult> {
  const { state } = conversation;
  while (hasWork(conversation) || !state.closing || state.children.length > 0) {
    if (hasWork(conversation)) await runTurn(conversation);
    else await idle(conversation);
  }
  await condition(() => conversation.notifying === 0 && !owesAudit(conversation));
  publishFacts(conversation);
  if (state.closing === "cancelled") throw new CancelledFailure("The conversation was cancelled.");
  const messageId = state.lastMessageId;
  const last = messageId
    ? { messageId, content: contentHashFor(conversation, messageId), ...turnStatus(conversation, { messageId }) }
    : undefined;
  const result = { ended: state.closing, actorId: state.actor?.id, tenant: state.actor?.tenant, last };
  // A sub-agent's failure is its caller's to handle, and a scheduled run first delivers its own.
  const isRun = state.single && !state.parent && !state.schedule;
  const error = isRun ? lastOf(conversation.journal.context, "turn_end")?.error : undefined;
  if (error && patched("run-fails-without-answer")) throw runFailure(error, result);
  return result;
}
