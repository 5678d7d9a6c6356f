import {
  CancellationScope,
  getExternalWorkflowHandle,
  patched,
  sleep,
  startChild,
  workflowInfo,
} from "@temporalio/workflow";
import { hashOf } from "../../core/base/hash.ts";
import { jsonBytes } from "../../core/base/json.ts";
import { SIZES } from "../../core/base/sizes.ts";
import { entriesOf } from "../../core/journal/entries.ts";
import { failure, type Outcome, unknownOutcome, withNote } from "../../core/journal/outcome.ts";
import { type Admitted, markOf } from "../../core/wire/activities.ts";
import type { ChildInfo, ClaimTaken, Report } from "../../core/wire/children.ts";
import { NOTE_SIGNAL, type Note, withOutcome } from "../../core/wire/claim.ts";
import { TAGS_MEMO_KEY, tagsOf } from "../../core/wire/erasure.ts";
import { withHolder } from "../../core/wire/undo.ts";
import { requestIdOf } from "../../core/wire/unknown.ts";
import type { KnownCall } from "../calls/call.ts";
import { cancelledBeforeStart, NOT_STARTED } from "../calls/not-started.ts";
import { summaryOf } from "../operator/summaries.ts";
import { actorOf, type Child, type Conversation, type ConversationView, type State, specOf } from "../state.ts";
import { spend } from "../step/limits.ts";
import { ping, post, postAfter } from "./signals.ts";

const CHECK_MS = { first: 60_000, longest: 3_600_000 };

interface Launch extends Pick<Child, "kind" | "workflowId" | "claimed" | "admitted"> {
  workflowType: string;
  input: unknown;
}

export function childOf({ state }: ConversationView, callId: string | undefined): Child | undefined {
  return state.children.find((child) => child.callId === callId);
}

export function childAt({ state }: ConversationView, workflowId: string | undefined): Child | undefined {
  return state.children.find((child) => child.workflowId === workflowId);
}

/** For a child's workflow id. It covers the arguments, so that after a reset only the same call finds the same child. */
export function childKeyOf({ place, tool, call }: KnownCall, admitted: Admitted): string {
  return admitted.childKey ?? hashOf(place.seed, tool.name, admitted.input ?? call.input);
}

/** The call's child, which `start` launches unless an earlier run has. An outcome means that there is none. */
export async function childFor(
  conversation: Conversation,
  { turn, call }: KnownCall,
  start: () => Promise<Child | Outcome>,
): Promise<Child | Outcome> {
  const child = childOf(conversation, call.id);
  return (
    child ??
    conversation.gate
      .inSlot(specOf(conversation).limits.parallelCalls, async () => (turn.cancelled ? NOT_STARTED : start()))
      .catch(cancelledBeforeStart)
  );
}

/** Starts a call's workflow. It is abandoned, not terminated, when this run rolls over. */
export async function launch(
  conversation: Conversation,
  { turn, call, tool }: KnownCall,
  { admitted, kind, workflowId, claimed, workflowType, input }: Launch,
): Promise<Child> {
  const mark = markOf(tool.name, admitted.input ?? call.input);
  const child: Child = {
    kind,
    workflowId,
    callId: call.id,
    tool: tool.name,
    turn: turn.id,
    mark,
    claimed,
    serves: turn.serves ?? turn.id,
    admitted,
    effect: tool.effect,
    startedAt: Date.now(),
    unattended: turn.unattended,
    priority: turn.priority,
  };
  const { workflowId: own, taskQueue } = workflowInfo();
  const owner = { workflowId: own, actor: actorOf(conversation), taskQueue };
  const start = async (): Promise<void> => {
    conversation.state.children.push(child);
    const handle = await startChild(workflowType, {
      workflowId,
      args: [input],
      ...(kind !== "agent" && { memo: { [TAGS_MEMO_KEY]: tagsOf(owner) } }),
      parentClosePolicy: "ABANDON",
      cancellationType: "ABANDON",
      workflowIdReusePolicy: "REJECT_DUPLICATE",
      // The UI puts a workflow's summary into a URL, so it has no arguments.
      staticSummary: summaryOf(tool.name),
    });
    handle.result().catch(() => reportTerminated(conversation, child));
  };
  // After a reset the id is taken: that workflow has reported here or will, and is never started again.
  const adopt = (): void => {
    child.adopted = true;
    noteAdopted(conversation.state, child);
    const report = conversation.earlyReports.get(workflowId);
    if (report && patched("early-reports")) acceptReport(conversation, withLateOutcome(conversation, report));
    else void checkOnChild(conversation, child, 1);
  };
  const started = CancellationScope.nonCancellable(() => start().catch(adopt));
  // A cancel that overtook the start would find no workflow.
  postAfter(conversation, started);
  await started;
  return child;
}

/** A reset delivers again both the report of an unknown outcome and what became of it, before the call is made again. */
function withLateOutcome({ journal }: ConversationView, report: Partial<Report>): Partial<Report> {
  const { outcome: unknown, holds } = report;
  if (unknown?.status !== "unknown" || !holds) return report;
  const requestId = requestIdOf(holds.holder);
  const late = entriesOf(journal.held, "late_outcome").findLast((each) => each.requestId === requestId);
  if (!late) return report;
  const { result, error, note, whole, cut, undo } = late;
  const ended: Outcome = error ? failure(error.kind, error.message) : { status: "ok", result };
  const outcome = { ...unknown, error: undefined, ...ended, note, whole, cut, undo };
  return { ...report, outcome: unknown.undo ? withHolder(outcome, holds) : outcome, unsettled: false };
}

export function acceptReport(conversation: Conversation, report: Partial<Report>): void {
  const { state } = conversation;
  const child = childAt(conversation, report.workflowId);
  if (!child) conversation.earlyReports.set(report.workflowId, report);
  if (!child || child.report || typeof report.outcome?.status !== "string" || jsonBytes(report) > SIZES.page) return;
  child.report = report as Report;
  noteAdopted(state, child);
  if (state.turn && report.usage) spend(state, state.turn, report.usage);
}

/** What becomes of an unknown outcome will come under the id that the call had before the reset. */
function noteAdopted(state: State, { adopted, report, callId }: Child): void {
  if (adopted && report?.holds && report.outcome.status === "unknown")
    state.adoptedCalls = { ...state.adoptedCalls, [requestIdOf(report.holds.holder)]: callId };
}

export function acceptClaimTaken(conversation: Conversation, { workflowId, holds, holder }: Partial<ClaimTaken>): void {
  const child = childAt(conversation, workflowId);
  if (child && holds && holder) child.taken = { holds, holder };
}

export function cancelCall(conversation: Conversation, { callId }: { callId?: string }): void {
  const child = childOf(conversation, callId);
  if (child) cancelChild(conversation, child);
}

/**
 * Forgets a call's child, or detaches it if it goes on in the background. It is called in the same tick as the outcome
 * is recorded, so that no rollover falls between the two. The journal then has the arguments, so the child drops them.
 */
export function releaseChild(state: State, callId: string, { status }: Outcome): void {
  state.children = state.children.flatMap((child) => {
    if (child.callId !== callId) return child;
    return status === "running" ? Object.assign(child, { detached: true, admitted: { status } }) : [];
  });
}

export function runningChildren({ state }: ConversationView): ChildInfo[] {
  const running = state.children.filter(({ report }) => !report);
  return running.map(({ kind, workflowId, callId, tool, turn }) => ({ kind, workflowId, callId, tool, turn }));
}

export function cancelChild(conversation: Conversation, child: Child): void {
  if (child.cancelled || child.report) return;
  child.cancelled = true;
  const cancel = (): Promise<void> => getExternalWorkflowHandle(child.workflowId).cancel();
  post(conversation, cancel, () => reportTerminated(conversation, child));
}

/** Only the run that started a child hears of its end. A later run asks, in case an operator has terminated it. */
export function watchInheritedChildren(conversation: Conversation): void {
  for (const child of conversation.state.children) void checkOnChild(conversation, child, CHECK_MS.first);
}

/** Adds to a child's outcome how its arguments were repaired when the call was admitted. */
export function outcomeOf({ admitted: { input, mends, note } }: Child, outcome: Outcome): Outcome {
  return { ...(note ? withNote(outcome, note) : outcome), input, mends };
}

async function checkOnChild(conversation: Conversation, child: Child, firstMs: number): Promise<void> {
  for (let ms = firstMs; !child.report; ms = Math.min(Math.max(ms * 2, CHECK_MS.first), CHECK_MS.longest)) {
    await sleep(ms, { summary: summaryOf(`checks on ${child.tool}`) });
    if (!child.report) ping(conversation, child.workflowId, () => reportTerminated(conversation, child));
  }
}

/** A child's report arrives before its end, so one that has ended without a report was terminated. */
function reportTerminated(conversation: Conversation, { workflowId, effect, taken, report }: Child): void {
  const cause = "Its workflow ended without a result.";
  const outcome = effect === "read" ? failure("failed", cause) : unknownOutcome(cause);
  if (taken && !report) {
    const note: Note = { type: "report", holder: withOutcome(taken.holder, outcome, "conversation") };
    post(conversation, () => getExternalWorkflowHandle(taken.holds.claim).signal(NOTE_SIGNAL, note));
  }
  acceptReport(conversation, { workflowId, outcome, unsettled: effect !== "read", holds: taken?.holds });
}

export function hasResult({ detached, report }: Child): boolean {
  return detached === true && report !== undefined;
}

/** Removes and returns the background calls that have reported since their step went on without them. */
export function takeFinishedChildren(state: State): Child[] {
  const finished = state.children.filter(hasResult);
  state.children = state.children.filter((child) => !hasResult(child));
  return finished;
}
