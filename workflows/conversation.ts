import { ApplicationFailure, CancellationScope, CancelledFailure, condition, patched } from "@temporalio/workflow";
import { lastOf, START } from "../core/journal/entries.ts";
import { NO_USAGE } from "../core/journal/usage.ts";
import { FORMAT_VERSION, INNER_VERSION, type Start, type WorkflowResult } from "../core/wire/conversation.ts";
import { keepAudit } from "./audit/audit.ts";
import { addDoubts } from "./calls/doubts.ts";
import { noteLiveTask } from "./calls/inline.ts";
import { resumeLateOutcomes } from "./calls/unknown.ts";
import { watchInheritedChildren } from "./children/children.ts";
import { runFailure } from "./errors.ts";
import { setHandlers } from "./handlers.ts";
import { hasWork, idle } from "./idle.ts";
import { acceptMessage, cancelEverything, checkMessage } from "./inbox/inbox.ts";
import { Journal } from "./journal.ts";
import { showDetailsOf } from "./operator/details.ts";
import { keepSearchable, publishSearchFields } from "./operator/search.ts";
import { reportTelemetry } from "./operator/telemetry.ts";
import { prioritize } from "./priority.ts";
import { turnStatus } from "./queries.ts";
import { contentHashFor } from "./record.ts";
import { resumeNotices } from "./requests/notices.ts";
import { acceptRetry } from "./retry.ts";
import { isPaused, mayClose, RolloverGate } from "./rollover/gate.ts";
import { withAnswer } from "./run-answer.ts";
import { beginScheduledRun, superviseScheduledRun } from "./schedule.ts";
import type { Carried, Conversation } from "./state.ts";
import { runTurn } from "./turn.ts";
import { prepareTurnEnds } from "./turn-end.ts";
import { keepUndoing } from "./undo/undo.ts";
import { watchWakeups } from "./wakeups.ts";

/** One conversation: it runs a turn for each message until it is ended or cancelled. */
export async function outlastConversation(start: Start, carried?: Carried): Promise<WorkflowResult> {
  if (![FORMAT_VERSION, INNER_VERSION].includes(start?.version) || typeof start.agent !== "string") {
    const expected = `{ "version": ${FORMAT_VERSION}, "agent": "<name>" }`;
    const message = `This worker takes ${expected}. For a later version, upgrade Outlast.`;
    // A plain error fails only the task, so a run that a newer worker began waits for one.
    throw carried || start?.parent ? new Error(message) : ApplicationFailure.nonRetryable(message);
  }
  const cancelRequested = CancellationScope.current().cancelRequested;
  // A cancel stops turns through their own scopes, so that each can still close its calls.
  return CancellationScope.nonCancellable(() => {
    const conversation = openConversation(start.agent, start.single === true, carried);
    prioritize(conversation.state);
    reportTelemetry(conversation);
    prepareTurnEnds(conversation);
    watchWakeups(conversation);
    void keepUndoing(conversation);
    conversation.journal.watch(() => noteLiveTask(conversation));
    if (start.schedule) beginScheduledRun(conversation, start.schedule);
    cancelRequested.catch(() => cancelEverything(conversation));
    conversation.state.parent ??= start.parent;
    if (!carried) addDoubts(conversation.state, start.parent?.doubts);
    if (start.message && !start.parent) {
      // A refusal fails the workflow, which is how a parent that is not Outlast's hears of its mistake.
      checkMessage(conversation, start.message);
      if (start.single) conversation.state.awaited = { calls: [] };
    }
    if (start.message) acceptMessage(conversation, start.message);
    if (start.retry) acceptRetry(conversation, start.retry);
    watchInheritedChildren(conversation);
    resumeLateOutcomes(conversation);
    resumeNotices(conversation);
    setHandlers(conversation);
    void keepAudit(conversation, () => isPaused(conversation));
    showDetailsOf(conversation);
    void keepSearchable(conversation);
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
  await condition(() => mayClose(conversation));
  publishSearchFields(conversation);
  if (state.closing === "cancelled") throw new CancelledFailure("The conversation was cancelled.");
  const messageId = state.lastMessageId;
  const last = messageId
    ? {
        messageId,
        content: contentHashFor(conversation, messageId),
        ...withAnswer(conversation, turnStatus(conversation, { messageId })),
      }
    : undefined;
  const result = { ended: state.closing, actorId: state.actor?.id, tenant: state.actor?.tenant, last };
  // A sub-agent's failure is its caller's to handle, and a scheduled run first delivers its own.
  const isRun = state.single && !state.parent && !state.schedule;
  const error = isRun ? lastOf(conversation.journal.context, "turn_end")?.error : undefined;
  if (error && patched("run-fails-without-answer")) throw runFailure(error, result);
  return result;
}

function openConversation(agent: string, single: boolean, carried: Carried | undefined): Conversation {
  return {
    state: carried?.state ?? {
      agent,
      single,
      inbox: [],
      children: [],
      recent: [],
      turns: 0,
      spent: { usage: NO_USAGE, timeMs: 0 },
      idleSince: Date.now(),
      toldTimeAt: 0,
    },
    journal: new Journal(carried?.journal ?? { context: [], head: START, from: 1, earlier: [] }),
    scope: new CancellationScope(),
    unrecorded: new Map(carried?.state.inbox.map((message) => [message.id, message])),
    gate: new RolloverGate(),
    outbox: Promise.resolve(),
    earlyReports: new Map(carried?.earlyReports?.map((report) => [report.workflowId, report])),
    duplicates: new Set(),
    nearlyHeld: new Set(),
    resting: new Map(),
    mcpCalls: new Map(),
    quickCalls: new Map(),
  };
}
