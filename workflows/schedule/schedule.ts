import { defineSearchAttributeKey } from "@temporalio/common";
import { ApplicationFailure, CancelledFailure, sleep, workflowInfo } from "@temporalio/workflow";
import { actorKey } from "../../core/base/actor.ts";
import { hashOf } from "../../core/base/hash.ts";
import { toMs } from "../../core/base/time.ts";
import type { RunSummary } from "../../core/define/schedule.ts";
import { remember } from "../../core/journal/schedule-memory.ts";
import type { TurnFailure } from "../../core/journal/turn-error.ts";
import { FORMAT_VERSION, RUN_MESSAGE_ID, type WorkflowResult } from "../../core/wire/conversation.ts";
import type { RunRecord, ScheduleDefinition } from "../../core/wire/schedule.ts";
import { acceptMessage, stopTurn } from "../inbox/inbox.ts";
import type { Conversation, ConversationView, State } from "../state.ts";
import { closeRun, deliverOutcome } from "./result.ts";

/** A scheduled run's part of the state, which a rollover carries. */
export interface Scheduled {
  definition: ScheduleDefinition;
  scheduledAt: string;
  owner: string;
  /** All that the last run left, which for a backfill includes later times. */
  memory: RunSummary[];
  deadlineAt: number;
  /** It was the deadline that stopped the turn. */
  overdue?: true;
}

const SCHEDULED_AT = defineSearchAttributeKey("TemporalScheduledStartTime", "DATETIME");

/** Queues the schedule's message, as a client would have sent it. */
export function beginScheduledRun(conversation: Conversation, definition: ScheduleDefinition): void {
  const { typedSearchAttributes, startTime } = workflowInfo();
  const { agent, actor, message, deadline } = definition;
  const owner = hashOf(agent, actorKey(actor));
  const last = lastRecord();
  conversation.state.schedule = {
    definition,
    scheduledAt: (typedSearchAttributes.get(SCHEDULED_AT) ?? startTime).toISOString(),
    owner,
    memory: last?.owner === owner ? remember(last, definition.memory) : [],
    deadlineAt: Date.now() + toMs(deadline),
  };
  acceptMessage(conversation, { id: RUN_MESSAGE_ID, text: message, actor, whenBusy: "queue" });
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
  if (ended instanceof CancelledFailure) throw ended;
  return closeRun(ended, { version: FORMAT_VERSION, owner: scheduled.owner, run, earlier: scheduled.memory });
}

/** A retried run has its whole time again. */
export function restartDeadline(state: State): void {
  if (!state.schedule) return;
  const deadlineAt = Date.now() + toMs(state.schedule.definition.deadline);
  state.schedule = { ...state.schedule, deadlineAt, overdue: undefined };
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
function lastRecord(): RunRecord | undefined {
  const { lastFailure, lastResult } = workflowInfo();
  const failed = lastFailure instanceof ApplicationFailure ? (lastFailure.details?.[0] as RunRecord) : undefined;
  return [failed, (lastResult as WorkflowResult | undefined)?.schedule].find(
    (each) => each?.version === FORMAT_VERSION,
  );
}
