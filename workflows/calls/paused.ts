// Takes an MCP call that has paused to its outcome: it asks the user, sends the call again with the answers, or follows
// the server's task. The call keeps its claim throughout, and the workflow reports to that in place of the attempt.
import { CancellationScope, workflowInfo } from "@temporalio/workflow";
import type { Json } from "../../core/base/json.ts";
import { failure, type Outcome, unknownOutcome } from "../../core/journal/outcome.ts";
import type { CallResultOf } from "../../core/wire/activities.ts";
import { HELD_QUESTIONS_MS, type Paused } from "../../core/wire/paused.ts";
import { holderFor, noteOnClaim, reportToClaim } from "../claims/notes.ts";
import { askConsent, awaitSignIn, type Missing, NOBODY_THERE } from "../requests/consent.ts";
import { awaitReplies, closeQuestions, lastPauseOf, openQuestions } from "../requests/elicitations.ts";
import type { Conversation, ConversationView } from "../state.ts";
import type { KnownCall } from "./call.ts";
import { followTask } from "./remote-task.ts";
import type { PreparedCall } from "./task.ts";

type End = CallResultOf<"outcome">;

export interface PausedCall {
  prepared: PreparedCall;
  /** The approved arguments. Unset if they are the ones proposed. */
  input: Json | undefined;
  /** Sends the call again, with the retries of an ordinary one. */
  send(resume: Paused): Promise<End>;
  /** Unset for a call in a workflow of its own, which has nobody to ask. */
  inTurn?: { conversation: Conversation; known: KnownCall };
}

/** How long past its time limits the claim still waits to hear how the call has ended. */
const REPORT_SLACK_MS = HELD_QUESTIONS_MS + 10 * 60_000;
const UNANSWERED = failure("cancelled", "The turn was cancelled while its server waited for the user's answer.");

/** Where an earlier run left a call whose questions or sign-in were open. */
export function pauseToResume(conversation: ConversationView, callId: string): End | undefined {
  const { paused, holds } = lastPauseOf(conversation, callId) ?? {};
  return paused && { type: "outcome", outcome: { status: "running" }, paused, holds };
}

export async function finishPaused(call: PausedCall, first: End, { isAsked = false } = {}): Promise<End> {
  const { prepared, inTurn } = call;
  const { holds } = first;
  const input = first.outcome.input ?? call.input ?? prepared.task().input;
  let [ended, heldUntil] = [first, 0];

  const holdClaim = async ({ task, questions, consent }: Paused): Promise<void> => {
    const waitMs = questions || consent ? prepared.tool.requestMs : 0;
    const until = Math.max(task?.dueAt ?? 0, Date.now() + prepared.tool.timeoutMs) + waitMs;
    if (!holds || until <= heldUntil) return;
    heldUntil = until;
    const { workflowId, runId } = workflowInfo();
    const runsForMs = until - Date.now() + REPORT_SLACK_MS;
    const holder = { ...holderFor(prepared, holds, input, runsForMs), pausedIn: { workflowId, runId } };
    await noteOnClaim({ names: [holds.claim], note: { type: "report", holder } });
  };

  for (let isOpen = isAsked; ended.paused; isOpen = false) {
    let { paused } = ended;
    await holdClaim(paused);
    if (inTurn && paused.questions) {
      if (!isOpen && !prepared.turn.cancelled) openQuestions(inTurn.conversation, inTurn.known, { paused, holds });
      if (isOpen || !prepared.turn.cancelled) paused = await awaitReplies(inTurn.conversation, inTurn.known);
    }
    const missing = paused.consent && (await signInAgain(call, { paused, holds, isOpen }));
    ended = missing ? withoutSignIn(prepared, paused, missing) : await inGate(call, () => goOn(call, paused));
    // The server has turned this request away unread, so the same one can be sent after a sign-in.
    const { consent } = ended.outcome;
    if (consent) ended = { ...ended, paused: { ...paused, consent } };
  }

  const outcome = afterFirstRequest(prepared, ended.outcome);
  if (!holds) return { ...ended, outcome, mark: ended.mark ?? first.mark };
  // The caller asks `reconcile` before it reports an unknown outcome.
  if (outcome.status === "unknown") return { type: "outcome", outcome, holds };
  return { type: "outcome", outcome: await reportToClaim(prepared, holds, outcome, input) };
}

/** Undefined once the user has signed in. The request keeps the pause, for a new run to go on from. */
async function signInAgain(
  { inTurn }: PausedCall,
  { paused, holds, isOpen }: Pick<End, "holds"> & { paused: Paused; isOpen: boolean },
): Promise<Missing | undefined> {
  if (!inTurn || inTurn.known.place.hook || !paused.consent) return NOBODY_THERE;
  const { conversation, known } = inTurn;
  const { turn, call, tool } = known;
  const asked = isOpen && lastPauseOf(conversation, call.id);
  if (asked) return awaitSignIn(conversation, turn, asked.request);
  const asking = { need: paused.consent, callId: call.id, tool: tool.name, waitMs: tool.requestMs };
  return askConsent(conversation, turn, { ...asking, details: { paused, holds } });
}

/** With no token, a task can be neither followed nor cancelled. */
function withoutSignIn({ tool }: PreparedCall, { task }: Paused, { kind, why }: Missing): End {
  const state = task ? " Its task may still be running." : "";
  const message = `MCP server "${tool.policy.mcp?.server}" needs a new sign-in to go on with the call. ${why}${state}`;
  const failed = failure(kind === "cancelled" ? kind : "failed", message);
  return { type: "outcome", outcome: task && tool.effect === "once" ? unknownOutcome(message) : failed };
}

async function goOn({ prepared, input, send }: PausedCall, { consent: _, ...resume }: Paused): Promise<End> {
  if (resume.task) return followTask(prepared, { resume, input });
  return prepared.turn.cancelled ? { type: "outcome", outcome: UNANSWERED } : send(resume);
}

/** Keeps a rollover from cutting `work` off. The call has had its place among the parallel calls, so it waits for none. */
async function inGate({ inTurn }: PausedCall, work: () => Promise<End>): Promise<End> {
  if (!inTurn) return work();
  const { conversation, known } = inTurn;
  const turnScope = CancellationScope.current();
  conversation.mcpCalls.set(known.call.id, known);
  // A cancelled turn needs the gate too, to cancel its task.
  const ended = await CancellationScope.nonCancellable(() =>
    conversation.gate.inSlot(Infinity, () => new CancellationScope({ cancellable: true, parent: turnScope }).run(work)),
  );
  endMcpAttempts(conversation, known.call.id);
  return ended;
}

export function endMcpAttempts(conversation: Conversation, callId: string): void {
  if (conversation.mcpCalls.delete(callId)) closeQuestions(conversation, callId);
}

/** The server's handler has run at least once, so no later failure proves that the call changed nothing. */
function afterFirstRequest({ tool }: PreparedCall, outcome: Outcome): Outcome {
  const hasFailed = outcome.error && outcome.status !== "unknown" && outcome.error.kind !== "bad_result";
  return tool.effect === "once" && (hasFailed || outcome.fallback) ? { ...outcome, unproven: true } : outcome;
}
