import { patched } from "@temporalio/workflow";
import { type EntryOf, lastOf, type Reply, type Suspect } from "../../core/journal/entries.ts";
import { MODEL_CHANGED, Outage } from "../../core/journal/outage.ts";
import { nextSuspect } from "../../core/views/refused.ts";
import { isHandedBack } from "../../core/wire/activities.ts";
import type { ModelTask } from "../../core/wire/model.ts";
import type { Permit } from "../../core/wire/quota.ts";
import { DEADLINE_SLACK_MS, isSentToQueue, runActivity, untilTaken } from "../activities.ts";
import { acknowledgeAudit, unauditedForModel } from "../audit/audit.ts";
import { TurnStop } from "../errors.ts";
import type { Journal } from "../journal.ts";
import { legacyAnswerNowSeq } from "../legacy.ts";
import { stepSummary } from "../operator/summaries.ts";
import { recordWarnings } from "../record.ts";
import { type Conversation, modelOf, specOf, type Turn } from "../state.ts";
import { followModelChange } from "./agent.ts";
import { compactIfFull, shrinkContext } from "./compaction.ts";
import { checkBudgets, isPastSteps, spend } from "./limits.ts";
import { resultOrPartialReply } from "./model-cancel.ts";
import { awaitNextAttempt, countFailure, type ModelFailure, modelsOf } from "./model-failure.ts";
import { awaitPermitOrBackup, joinQueue, mustQueue, quotaOf } from "./quota.ts";

const ANSWER_NOW =
  "You have no steps left and cannot call tools. Answer from what you have, and say what is unfinished.";

const STEPS_AGAIN = "You have more steps now, and may call tools again.";

const LEFT_OUT: Record<Suspect, string> = {
  unread: "The provider refused this turn too, so the messages and results of the refused turn are left out.",
  files: "The provider refused this turn too, so the files of earlier turns are left out.",
};

/** For a retry after the limit was raised, since the last that the model read was that it cannot call tools. */
export function liftStepLimit(conversation: Conversation, turn: Turn): void {
  const { journal } = conversation;
  const toldAt = turn.answerNowSeq ?? legacyAnswerNowSeq(journal.context, turn.id);
  if (!journal.context.some(({ seq }) => seq === toldAt) || isPastSteps(conversation, turn.steps + 1)) return;
  journal.append(turn.id, { type: "notice", text: STEPS_AGAIN });
  turn.answerNowSeq = 0;
}

/** Gets the next reply into the journal. It compacts, waits or moves to another model if that is what it takes. */
export async function askModel(conversation: Conversation, turn: Turn): Promise<EntryOf<"reply">> {
  const { journal } = conversation;
  const step = turn.steps + 1;
  if (isPastSteps(conversation, step))
    turn.answerNowSeq = journal.append(turn.id, { type: "notice", text: ANSWER_NOW }).seq;
  const askedAt = Date.now();
  let outage = new Outage(modelsOf(conversation));
  let fittedTo = turn.model;
  for (let failure: ModelFailure | undefined; ; ) {
    try {
      if (failure?.type === "overflow") await shrinkOrStop(conversation, turn, failure);
      else if (turn.model !== fittedTo) await compactIfFull(conversation, turn);
      fittedTo = turn.model;
      checkBudgets(conversation, turn);
      failure = undefined;
      let permit: Permit | undefined;
      if (mustQueue(turn)) {
        permit = await awaitPermitOrBackup(conversation, turn, outage);
        if (!permit) continue;
      }
      const read = journal.head.seq;
      const reply = await callModel(conversation, turn, {
        step,
        askedAt,
        permit,
        failures: outage.failuresOf(turn.model),
      });
      if (!reply) continue;
      turn.steps = step;
      spend(conversation.state, turn, reply.usage);
      return journal.append(turn.id, { type: "reply", step, read, ms: Date.now() - askedAt, ...reply });
    } catch (error) {
      failure = countFailure(conversation, turn, error);
      if (failure.warning && lastOf(journal.context, "warning")?.message !== failure.warning)
        recordWarnings(journal, turn, [failure.warning]);
      if (failure.type === "rejected" && leaveOutSuspect(journal, turn)) continue;
      if (failure.type === MODEL_CHANGED) {
        await followModelChange(conversation, turn);
        outage = new Outage(modelsOf(conversation));
      } else if (failure.type !== "overflow") await awaitNextAttempt(conversation, turn, { outage, failure });
    }
  }
}

/** Undefined means that the request was not sent, and has joined its model's queue. */
async function callModel(
  conversation: Conversation,
  turn: Turn,
  { step, askedAt, permit, failures }: { step: number; askedAt: number; permit?: Permit; failures: number },
): Promise<Reply | undefined> {
  const { state, journal } = conversation;
  const at = journal.head;
  const unaudited = unauditedForModel(conversation);
  conversation.writing = at.seq;
  const result = await untilTaken(specOf(conversation).deployGraceMs, (offer) => {
    turn.rounds += 1;
    const task: ModelTask = { agent: state.agent, at, model: turn.model, turn: turn.id, step, round: turn.rounds };
    task.telemetry = turn.telemetry;
    task.unaudited = unaudited;
    task.chosenFor = turn.chosenFor;
    task.quota = quotaOf(conversation, permit);
    if (failures > 0) task.attempt = failures + 1;
    if (isPastSteps(conversation, step)) task.final = true;
    const running = runActivity("outlast.model", task, {
      ...offer,
      summary: stepSummary(journal.context, task),
      startToCloseTimeout: modelOf(conversation, turn).timeoutMs + DEADLINE_SLACK_MS,
      retry: { maximumAttempts: 1 },
      cancellationType: "WAIT_CANCELLATION_COMPLETED",
    });
    return resultOrPartialReply(conversation, turn, { task, result: running, askedAt });
  }).finally(() => {
    conversation.writing = undefined;
  });
  if (isSentToQueue(result)) {
    joinQueue(turn, result.queue);
    return undefined;
  }
  if (isHandedBack(result)) throw new TurnStop("unknown_agent", result.handedBack);
  const { audited, warnings = [], probeUsage, ...reply } = result;
  recordWarnings(journal, turn, warnings);
  if (probeUsage) spend(state, turn, probeUsage);
  if (audited !== undefined) acknowledgeAudit(state, audited ? at.seq : 0);
  return reply;
}

/** After a refused turn, what it left in the context may be why this one is refused too. False if there is no such thing. */
function leaveOutSuspect(journal: Journal, turn: Turn): boolean {
  const leavesOut = nextSuspect(journal.context, turn.id);
  if (!leavesOut || !patched("leave-out-refused")) return false;
  journal.append(turn.id, { type: "warning", message: LEFT_OUT[leavesOut], leavesOut });
  return true;
}

async function shrinkOrStop(conversation: Conversation, turn: Turn, { message }: ModelFailure): Promise<void> {
  if (await shrinkContext(conversation, turn)) return;
  const fix = "Nothing is left to compact: shorten the message, the instructions or the tools.";
  throw new TurnStop("context_overflow", `${modelOf(conversation, turn).label}: ${message} ${fix}`, { rejected: true });
}
