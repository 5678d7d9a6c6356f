import { defineSearchAttributeKey } from "@temporalio/common";
import {
  ApplicationFailure,
  CancelledFailure,
  condition,
  log,
  patched,
  sleep,
  workflowInfo,
} from "@temporalio/workflow";
import { actorKey } from "../core/base/actor.ts";
import { hashOf } from "../core/base/hash.ts";
import { jsonBytes } from "../core/base/json.ts";
import { toMs } from "../core/base/time.ts";
import type { RunResult, RunSummary } from "../core/define/schedule.ts";
import { type EntryOf, lastOf, textOf, totalsOf } from "../core/journal/entries.ts";
import { remember, runSummaryOf } from "../core/journal/schedule-memory.ts";
import type { TurnFailure } from "../core/journal/turn-error.ts";
import { isHandedBack } from "../core/wire/activities.ts";
import { FORMAT_VERSION, RUN_MESSAGE_ID, type WorkflowResult } from "../core/wire/conversation.ts";
import { type ResultTask, type RunRecord, SCHEDULE_LIMITS, type ScheduleDefinition } from "../core/wire/schedule.ts";
import {
  activityFailure,
  DEADLINE_SLACK_MS,
  LOOK_UP,
  offerActivity,
  retryPolicyOf,
  runActivity,
} from "./activities.ts";
import { runFailure } from "./errors.ts";
import { acceptMessage } from "./inbox/inbox.ts";
import { stopTurn } from "./inbox/stop-turn.ts";
import { mayClose } from "./rollover/gate.ts";
import type { Conversation, ConversationView, State } from "./state.ts";

/** A scheduled run's part of the state, which a rollover carries. */
export interface Scheduled {
  definition: ScheduleDefinition;
  scheduledAt: string;
  owner: string;
  /** All that the last run left, which for a backfill includes later times. */
  memory: RunSummary[];
  unanswered?: RunRecord["unanswered"];
  deadlineAt: number;
  /** It was the deadline that stopped the turn. */
  overdue?: true;
  /** `onResult`'s idempotency key, which a run that only delivers again takes over. */
  resultKey?: string;
  /** `onResult` has failed for the last time. */
  undelivered?: boolean;
}

const SCHEDULED_AT = defineSearchAttributeKey("TemporalScheduledStartTime", "DATETIME");

/** Queues the schedule's message, as a client would have sent it. */
export function beginScheduledRun(conversation: Conversation, definition: ScheduleDefinition): void {
  const { typedSearchAttributes, startTime, workflowId } = workflowInfo();
  const { agent, actor, message, deadline } = definition;
  const owner = hashOf(agent, actorKey(actor));
  const last = lastRecord(owner);
  conversation.state.schedule = {
    definition,
    scheduledAt: (typedSearchAttributes.get(SCHEDULED_AT) ?? startTime).toISOString(),
    owner,
    memory: last ? remember([...last.earlier, last.run], definition.memory) : [],
    unanswered: last?.unanswered?.filter((id) => id !== workflowId),
    deadlineAt: Date.now() + toMs(deadline),
  };
  const priority = definition.priority ?? (patched("batch-schedules") ? "batch" : undefined);
  acceptMessage(conversation, { id: RUN_MESSAGE_ID, text: message, actor, whenBusy: "queue", priority });
}

/** Takes into the memory the answers of failed runs that were retried since. If it cannot, the next run asks again. */
export async function recallRetries(scheduled: Scheduled): Promise<void> {
  const { unanswered: workflowIds = [], owner, memory, definition } = scheduled;
  try {
    const { answered, unanswered } = await runActivity("outlast.retried", { workflowIds, owner }, LOOK_UP);
    const others = memory.filter((run) => !answered.some(({ scheduledAt }) => scheduledAt === run.scheduledAt));
    Object.assign(scheduled, { memory: remember([...others, ...answered], definition.memory), unanswered });
  } catch (error) {
    log.warn(`Could not find out whether earlier runs were retried: ${activityFailure(error).message}`);
  }
}

/** Holds the conversation to its deadline, then delivers what it came to. A rollover passes straight through. */
export async function superviseScheduledRun(
  conversation: Conversation,
  conversing: Promise<WorkflowResult>,
): Promise<WorkflowResult> {
  const scheduled = conversation.state.schedule as Scheduled;
  void stopAtDeadline(conversation, scheduled);
  const ended = await conversing.catch((error: unknown) => {
    if (error instanceof CancelledFailure) return error;
    throw error;
  });
  const run = await deliverOutcome(conversation, scheduled);
  // A call's late outcome may have come meanwhile, with an audit record to write or an undo to run.
  if (!mayClose(conversation) && patched("drain-after-result")) await condition(() => mayClose(conversation));
  if (ended instanceof CancelledFailure) throw ended;
  const { owner, memory: earlier } = scheduled;
  return closeRun(ended, { version: FORMAT_VERSION, owner, run, earlier, unanswered: unansweredAfter(scheduled, run) });
}

function unansweredAfter({ unanswered = [], definition }: Scheduled, { error }: RunSummary): RunRecord["unanswered"] {
  const all = error ? [...unanswered, workflowInfo().workflowId] : unanswered;
  return all.length > 0 && definition.memory > 0 ? all.slice(-definition.memory) : undefined;
}

/** A retried run has its whole time again. Its result gets a new key, so that it is not taken for a repeat of the failure. */
export function reopenScheduledRun(state: State): void {
  if (!state.schedule) return;
  const deadlineAt = Date.now() + toMs(state.schedule.definition.deadline);
  state.schedule = { ...state.schedule, deadlineAt, overdue: undefined, resultKey: undefined };
}

/** A deadline stops a turn as a cancel does. Only the reason that is recorded differs. */
export function withDeadline({ state }: ConversationView, error: TurnFailure | undefined): TurnFailure | undefined {
  if (error?.reason !== "cancelled" || !state.schedule?.overdue) return error;
  const { deadline } = state.schedule.definition;
  const fix = "Answer its requests sooner, or raise the schedule's deadline.";
  return { reason: "deadline", message: `The run was stopped at its deadline of ${deadline}. ${fix}` };
}

async function stopAtDeadline(conversation: Conversation, scheduled: Scheduled): Promise<void> {
  await sleep(Math.max(1, scheduled.deadlineAt - Date.now()), { summary: "deadline" });
  if (conversation.state.turn?.cancelled) return;
  scheduled.overdue = true;
  stopTurn(conversation);
}

/** Temporal hands on the last result, and any failure since. A cancelled or terminated run changes neither. */
function lastRecord(owner: string): RunRecord | undefined {
  const { lastFailure, lastResult } = workflowInfo();
  const failed = lastFailure instanceof ApplicationFailure ? (lastFailure.details?.[0] as RunRecord) : undefined;
  const last = [failed, (lastResult as WorkflowResult | undefined)?.schedule].find(
    (each) => each?.version === FORMAT_VERSION,
  );
  return last?.owner === owner ? last : undefined;
}

/** Gives `onResult` the turn's answer or failure. Neither a cancel nor the deadline stops that. */
async function deliverOutcome(conversation: ConversationView, scheduled: Scheduled): Promise<RunSummary> {
  const result = resultOf(conversation, scheduled);
  scheduled.resultKey ??= hashOf(workflowInfo().firstExecutionRunId, "result");
  scheduled.undelivered = false;
  const cause = await runOnResult(conversation, scheduled.definition, { result, idempotencyKey: scheduled.resultKey });
  scheduled.undelivered = cause !== undefined;
  const undelivered = cause === undefined ? undefined : `onResult failed: ${cause}`;
  if (undelivered) log.warn("onResult failed, so this run's result is undelivered.");
  return runSummaryOf(result, undelivered);
}

/** A run with no delivered answer fails its workflow. Either way, its record reaches the next run. */
function closeRun(result: WorkflowResult, record: RunRecord): WorkflowResult {
  const { error } = record.run;
  if (error) throw runFailure(error, record);
  return {
    ...result,
    last: jsonBytes(result) <= SCHEDULE_LIMITS.resultBytes ? result.last : undefined,
    schedule: record,
  };
}

function resultOf({ journal }: ConversationView, { definition, scheduledAt }: Scheduled): RunResult {
  const end = lastOf(journal.context, "turn_end") as EntryOf<"turn_end">;
  const { error } = end;
  const common = { schedule: definition.name, scheduledAt, ...totalsOf(end) };
  if (error) return { ...common, error: { reason: error.reason, message: error.message } };
  const reply = lastOf(journal.context, "reply") as EntryOf<"reply">;
  return { ...common, answer: { text: textOf(reply), output: reply.output } };
}

/** Resolves to the reason why `onResult` failed, or to undefined if it succeeded. */
async function runOnResult(
  { journal }: ConversationView,
  { agent, actor, origin, onResult, resultRetry }: ScheduleDefinition,
  delivery: Pick<ResultTask, "result" | "idempotencyKey">,
): Promise<string | undefined> {
  const task: ResultTask = { agent, actor, origin, onResult, ...delivery };
  const options = {
    graceMs: journal.spec?.deployGraceMs,
    startToCloseTimeout: SCHEDULE_LIMITS.deliveryMs + DEADLINE_SLACK_MS,
    retry: retryPolicyOf(resultRetry),
  };
  try {
    const taken = await offerActivity("outlast.result", task, options);
    return isHandedBack(taken) ? taken.handedBack : undefined;
  } catch (error) {
    return activityFailure(error).message;
  }
}
