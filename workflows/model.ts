import type { EntryOf, Reply } from "../core/journal.ts";
import type { ModelTask } from "../core/model-work.ts";
import { isHandedBack } from "../core/work.ts";
import { DEADLINE_SLACK_MS, retryPolicyOf, runActivity, untilTaken } from "./activities.ts";
import { acknowledgeAudit, unauditedForModel } from "./audit.ts";
import { makeRoom, shrinkContext } from "./compaction.ts";
import { checkBudgets, isPastSteps, spend } from "./limits.ts";
import { type Conversation, modelOf, specOf, type Turn } from "./state.ts";
import { activityFailure, TurnStop } from "./stop.ts";
import { stepSummary } from "./summaries.ts";

const ANSWER_NOW =
  "You have no steps left and cannot call tools. Answer from what you have, and say what is unfinished.";

/** Gets the next reply into the journal, compacting or moving to a backup model if that is what it takes. */
export async function askModel(conversation: Conversation, turn: Turn): Promise<EntryOf<"reply">> {
  const { journal } = conversation;
  const step = turn.steps + 1;
  if (isPastSteps(conversation, step)) journal.append(turn.id, { type: "notice", text: ANSWER_NOW });
  const askedAt = Date.now();
  for (;;) {
    checkBudgets(conversation, turn);
    const read = journal.head.seq;
    try {
      const reply = await callModel(conversation, turn, step);
      turn.steps = step;
      spend(conversation, turn, reply.usage);
      return journal.append(turn.id, { type: "reply", step, read, ms: Date.now() - askedAt, ...reply });
    } catch (error) {
      await recover(conversation, turn, activityFailure(error));
    }
  }
}

async function callModel(conversation: Conversation, turn: Turn, step: number): Promise<Reply> {
  const { state, journal } = conversation;
  const model = modelOf(conversation, turn);
  const at = journal.head;
  const unaudited = unauditedForModel(conversation);
  conversation.writing = at.seq;
  const result = await untilTaken(specOf(conversation).deployGraceMs, (offer) => {
    turn.rounds += 1;
    const task: ModelTask = { agent: state.agent, at, model: turn.model, turn: turn.id, step, round: turn.rounds };
    task.telemetry = turn.telemetry;
    task.unaudited = unaudited;
    if (isPastSteps(conversation, step)) task.final = true;
    return runActivity("outlast.model", task, {
      ...offer,
      summary: stepSummary(journal.context, task),
      startToCloseTimeout: model.timeoutMs + DEADLINE_SLACK_MS,
      retry: retryPolicyOf(model.retry),
    });
  }).finally(() => {
    conversation.writing = undefined;
  });
  if (isHandedBack(result)) throw new TurnStop("unknown_agent", result.handedBack);
  const { audited, ...reply } = result;
  if (audited !== undefined) acknowledgeAudit(conversation, audited ? at.seq : 0);
  return reply;
}

async function recover(
  conversation: Conversation,
  turn: Turn,
  { type, message }: ReturnType<typeof activityFailure>,
): Promise<void> {
  const cause = `${modelOf(conversation, turn).label}: ${message}`;
  if (type === "overflow") {
    if (await shrinkContext(conversation, turn)) return;
    const fix = "Nothing is left to compact: shorten the message, the instructions or the tools.";
    throw new TurnStop("context_overflow", `${cause} ${fix}`, { rejected: true });
  }
  if (type === "rejected") throw new TurnStop("model_failed", cause, { rejected: true });
  if (type === "auth" || turn.model + 1 >= specOf(conversation).models.length)
    throw new TurnStop("model_failed", cause);
  turn.model += 1;
  await makeRoom(conversation, turn);
}
