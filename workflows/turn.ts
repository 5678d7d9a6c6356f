import { CancellationScope, isCancellation } from "@temporalio/workflow";
import { openingMessage } from "../core/journal/entries.ts";
import type { TurnFailure } from "../core/journal/turn-error.ts";
import { runCalls } from "./calls/step-calls.ts";
import { takeResults, wakingMessage } from "./children/background.ts";
import { reportToParent } from "./children/sub-agent.ts";
import { CANCELLED, TurnStop } from "./errors.ts";
import { fenceOffOldWorkers } from "./fence.ts";
import { handOff, handoffOfStep, noteNoHandoff } from "./handoff.ts";
import { takeNextMessage, takeSteering } from "./inbox/inbox.ts";
import { recordEnd, recordMessage, recordWarnings, tellTime } from "./record.ts";
import { signInFirst } from "./requests/consent.ts";
import { rewindTo } from "./rewind/rewind.ts";
import { rollOverIfDue } from "./rollover/rollover.ts";
import { recallRetries, withDeadline } from "./schedule.ts";
import { actorOf, type Conversation, newTurn, type Queued, type Turn } from "./state.ts";
import { refreshAgent, resolveAgent } from "./step/agent.ts";
import { fitContext } from "./step/compaction.ts";
import { afterTurn, beforeTurn } from "./step/hooks.ts";
import { checkBudgets, checkSteps, spendTime } from "./step/limits.ts";
import { askModel, liftStepLimit } from "./step/model.ts";
import { isAnswer, reviewStep } from "./step/review.ts";
import { mayOweTurnEnd, startTurnEnd } from "./turn-end.ts";
import { callsOfTurn, owesUndo } from "./undo/ledger.ts";
import { undone, wantUndone } from "./undo/undo.ts";
import { takeWakeup } from "./wakeups.ts";

/** Runs one turn to an answer or a typed error: the one that a rollover or a retry left open, or the next message's. */
export async function runTurn(conversation: Conversation): Promise<void> {
  const { state } = conversation;
  const message = state.turn
    ? undefined
    : (takeNextMessage(state) ?? wakingMessage(conversation) ?? takeWakeup(conversation));
  const turn = state.turn ?? newTurn(message as Queued);
  state.turn = turn;
  state.failed = undefined;
  conversation.scope = new CancellationScope();
  if (turn.cancelled) conversation.scope.cancel();

  const error = await conversation.scope
    .run(async () => {
      if (message) await beginTurn(conversation, turn, message);
      else if (turn.resuming) await resumeTurn(conversation, turn);
      else if (turn.asksAfter !== undefined) await resumeSignIn(conversation, turn);
      await runSteps(conversation, turn);
    })
    .then(() => undefined, failureOf);
  // A sub-agent leaves this to its caller, which keeps all of a turn's undos in one order.
  if (error && !state.parent) wantUndone(callsOfTurn(state, turn.id), turn.id);
  if (owesUndo(state)) await undone(conversation);
  await afterTurn(conversation, turn, error);

  state.turn = undefined;
  state.idleSince = Date.now();
  spendTime(state, turn);
  const earlier = turn.retry && { steps: turn.retry.steps, usage: turn.retry.usage };
  const steps = turn.steps - (earlier?.steps ?? 0);
  recordEnd(conversation, turn, { steps, usage: turn.usage, error: withDeadline(conversation, error), earlier });
  if (error) state.failed = { turn: { ...turn, seenCalls: [] }, endSeq: conversation.journal.head.seq };
  reportToParent(conversation, turn, error);
  if (mayOweTurnEnd(conversation)) await startTurnEnd(conversation);
}

/** The agent loop: ask the model, run its calls, repeat. */
async function runSteps(conversation: Conversation, turn: Turn): Promise<void> {
  for (;;) {
    if (turn.openReply === undefined) {
      await prepareStep(conversation, turn);
      const reply = await askModel(conversation, turn);
      if (isAnswer(conversation, turn, reply)) return;
      turn.openReply = reply.seq;
    }
    await runCalls(conversation, turn);
    const handoff = closeStep(conversation, turn);
    if (handoff) await handOff(conversation, turn, handoff);
  }
}

/** A rollover starts this afresh in the new run, so each part must be safe to repeat. */
async function prepareStep(conversation: Conversation, turn: Turn): Promise<void> {
  checkSteps(conversation, turn);
  checkBudgets(conversation, turn);
  await refreshAgent(conversation, turn);
  if (turn.consents) await signInFirst(conversation, turn);
  takeResults(conversation);
  if (owesUndo(conversation.state)) await undone(conversation);
  takeSteering(conversation, turn);
  await fitContext(conversation, turn);
  await rollOverIfDue(conversation);
  tellTime(conversation, turn);
}

/** Returns the handoff that the step has accepted, if any. It throws if the turn must stop here. */
function closeStep(conversation: Conversation, turn: Turn): ReturnType<typeof handoffOfStep> {
  const handoff = handoffOfStep(conversation);
  try {
    reviewStep(conversation, turn);
  } catch (stop) {
    if (handoff) noteNoHandoff(conversation, turn, handoff);
    throw stop;
  }
  turn.openReply = undefined;
  return handoff;
}

async function beginTurn(conversation: Conversation, turn: Turn, message: Queued): Promise<void> {
  turn.owesBeforeTurn = true;
  const { replaces } = message;
  const { schedule } = conversation.state;
  const resolve = (): Promise<string[]> => resolveAgent(conversation, turn, message);
  const resolving =
    schedule?.unanswered?.length && fenceOffOldWorkers() ? recallRetries(schedule).then(resolve) : resolve();
  // An edit takes effect even if its turn is cancelled or has no agent.
  const ready = replaces === undefined ? resolving : resolving.finally(() => rewindTo(conversation, turn, replaces));
  const warnings = await ready.finally(() => {
    if (conversation.state.forked && replaces === undefined) conversation.state.forked.message ??= turn.id;
    recordMessage(conversation, message, turn);
    takeResults(conversation);
  });
  recordWarnings(conversation.journal, turn, warnings);
  if (turn.consents) await signInFirst(conversation, turn);
  await beforeTurn(conversation, turn);
}

/** The agent is resolved again, since the fix for the failure may be a deploy. */
async function resumeTurn(conversation: Conversation, turn: Turn): Promise<void> {
  const text = openingMessage(conversation.journal.context, turn.id)?.text ?? "";
  const request = { text, actor: actorOf(conversation), trace: turn.resuming?.trace };
  turn.resuming = undefined;
  recordWarnings(conversation.journal, turn, await resolveAgent(conversation, turn, request));
  liftStepLimit(conversation, turn);
  if (turn.consents) await signInFirst(conversation, turn);
  if (turn.owesBeforeTurn) await beforeTurn(conversation, turn);
}

/** The last run ended while the turn was waiting for its user to sign in. */
async function resumeSignIn(conversation: Conversation, turn: Turn): Promise<void> {
  await signInFirst(conversation, turn);
  if (turn.owesBeforeTurn) await beforeTurn(conversation, turn);
}

function failureOf(error: unknown): TurnFailure {
  if (error instanceof TurnStop) return error.failure;
  if (isCancellation(error)) return CANCELLED;
  throw error;
}
