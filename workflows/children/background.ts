import { workflowInfo } from "@temporalio/workflow";
import { workflowIdOf } from "../../core/base/names.ts";
import { SIZES } from "../../core/base/sizes.ts";
import { openingMessage } from "../../core/journal/entries.ts";
import { failure, type Outcome } from "../../core/journal/outcome.ts";
import type { ToolSpec } from "../../core/journal/spec.ts";
import { CALL_WORKFLOW_TYPE, type CallStart, type Report } from "../../core/wire/children.ts";
import { INNER_VERSION } from "../../core/wire/conversation.ts";
import { auditScopeOf, wantsAudit } from "../audit/audit.ts";
import type { KnownCall } from "../calls/call.ts";
import { noteBackgroundEnd } from "../calls/doubts.ts";
import { noteUnsettled } from "../calls/effects.ts";
import { prepareCall } from "../calls/task.ts";
import { actorOf, type Child, type Conversation, type ConversationView, type Queued, specOf } from "../state.ts";
import { applyWishes } from "../wakeups.ts";
import { awaitChild } from "./await-child.ts";
import { cancelChild, childFor, childKeyOf, hasResult, launch, outcomeOf, takeFinishedChildren } from "./children.ts";
import { parentsOf } from "./signals.ts";

const STILL_RUNNING =
  "The call goes on in the background, and you will be given its result. Do not repeat it or wait for it.";

/** Runs a call in a workflow of its own, and goes on without it once it has taken too long. */
export async function runInBackground(
  conversation: Conversation,
  known: KnownCall,
  admitted?: Outcome,
): Promise<Outcome> {
  const { turn, call, tool } = known;
  const child = await childFor(conversation, known, () =>
    startBackgroundCall(conversation, known, admitted as Outcome),
  );
  if ("status" in child) return child;
  // A conversation that is closing, as a run of one turn is from its start, has no later turn to take the result, so it waits.
  const afterMs = conversation.state.closing ? Infinity : (detachesAfter(tool) ?? Infinity);
  await awaitChild(conversation, turn, child, child.startedAt + afterMs);
  if (!child.report)
    return outcomeOf(child, { status: "running", result: { callId: call.id, status: "running" }, note: STILL_RUNNING });
  if (child.report.unsettled && !child.claimed) noteUnsettled(turn, child.mark);
  return outcomeOf(child, child.report.outcome);
}

/** Undefined for a tool whose calls never go on in the background. */
export function detachesAfter({ runs }: ToolSpec): number | undefined {
  return runs && "afterMs" in runs ? runs.afterMs : undefined;
}

/** Moves the results of calls that ended in the background into the journal, where the model's next step reads them. */
export function takeResults(conversation: Conversation): void {
  const { state, journal } = conversation;
  for (const child of takeFinishedChildren(state)) {
    const { outcome: ended, unsettled } = child.report as Report;
    const { callId, tool } = child;
    const turn = state.turn?.id ?? child.turn;
    const outcome = applyWishes(conversation, { turn, call: { id: callId, tool } }, ended);
    journal.append(turn, { type: "result", callId, tool, ...outcome });
    noteBackgroundEnd(state, callId, outcome);
    if (state.turn && unsettled && !child.claimed) noteUnsettled(state.turn, child.mark);
    if (state.turn?.id !== wakingIdOf(child)) continue;
    state.turn.unattended = child.unattended + 1;
    state.turn.serves = child.serves ?? child.turn;
  }
}

/** The message that starts a turn for a result. One that the user cancelled is no news, and starts none. */
export function wakingMessage(conversation: ConversationView): Queued | undefined {
  const { state } = conversation;
  const child = state.closing ? undefined : state.children.find((each) => hasResult(each) && !each.cancelled);
  if (!child) return undefined;
  const text = `The background call to ${child.tool} has ended.`;
  return {
    id: wakingIdOf(child),
    text,
    ours: true,
    actor: actorOf(conversation),
    whenBusy: "queue",
    priority: child.priority,
    sentAt: Date.now(),
  };
}

/** Between turns: records the results that start no turn, and stops background calls once the conversation closes. */
export function settleBackgroundCalls(conversation: Conversation): void {
  if (conversation.state.closing) for (const child of conversation.state.children) cancelChild(conversation, child);
  if (!wakingMessage(conversation)) takeResults(conversation);
}

function wakingIdOf({ callId }: Child): string {
  return `result_${callId}`;
}

export async function startBackgroundCall(
  conversation: Conversation,
  known: KnownCall,
  admitted: Outcome,
): Promise<Child | Outcome> {
  const { state, journal } = conversation;
  const { limits, dynamic } = specOf(conversation);
  const mayDetach = detachesAfter(known.tool) !== undefined;
  if (mayDetach && state.children.filter(({ kind }) => kind === "background").length >= limits.backgroundCalls) {
    return failure(
      "refused",
      `Not run: ${limits.backgroundCalls} calls already run in the background. Wait for one to end.`,
    );
  }
  const prepared = prepareCall(conversation, known);
  const task = prepared.task();
  const request = dynamic ? openingMessage(journal.context, task.turn) : undefined;
  const input: CallStart = {
    version: INNER_VERSION,
    tool: prepared.tool,
    graceMs: prepared.graceMs,
    audit: wantsAudit(conversation) && auditScopeOf(conversation),
    task: {
      ...task,
      input: admitted.input ?? task.input,
      above: prepared.tool.effect === "read" ? undefined : [workflowInfo().workflowId, ...parentsOf(conversation)],
      // Results that wait for a turn must fit in a rollover together.
      room: mayDetach ? Math.min(task.room, Math.floor(SIZES.stepResults / limits.backgroundCalls)) : task.room,
      home: { workflowId: workflowInfo().workflowId, message: request?.text ?? "", schedule: request?.schedule },
    },
  };
  const workflowId = workflowIdOf(state.agent, `call-${childKeyOf(known, admitted)}`);
  return launch(conversation, known, {
    admitted,
    kind: mayDetach ? "background" : "call",
    workflowId,
    claimed: task.claim && true,
    workflowType: CALL_WORKFLOW_TYPE,
    input,
  });
}
