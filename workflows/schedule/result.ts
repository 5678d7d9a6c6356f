import { log, workflowInfo } from "@temporalio/workflow";
import { hashOf } from "../../core/base/hash.ts";
import { jsonBytes } from "../../core/base/json.ts";
import type { RunResult, RunSummary } from "../../core/define/schedule.ts";
import { type EntryOf, lastOf, textOf, totalsOf } from "../../core/journal/entries.ts";
import { summaryOf } from "../../core/journal/schedule-memory.ts";
import { isHandedBack } from "../../core/wire/activities.ts";
import type { WorkflowResult } from "../../core/wire/conversation.ts";
import { type ResultTask, type RunRecord, SCHEDULE_LIMITS } from "../../core/wire/schedule.ts";
import { activityFailure, DEADLINE_SLACK_MS, offerActivity, retryPolicyOf } from "../activities.ts";
import { runFailure } from "../errors.ts";
import type { ConversationView } from "../state.ts";
import type { Scheduled } from "./schedule.ts";

/** Gives `onResult` the turn's answer or failure. Neither a cancel nor the deadline stops that. */
export async function deliverOutcome(conversation: ConversationView, scheduled: Scheduled): Promise<RunSummary> {
  const result = resultOf(conversation, scheduled);
  const cause = await deliver(conversation, scheduled, result);
  const undelivered = cause === undefined ? undefined : `onResult failed: ${cause}`;
  if (undelivered) log.warn("onResult failed, so this run's result is undelivered.");
  return summaryOf(result, undelivered);
}

/** A run with no delivered answer fails its workflow. Either way, its record reaches the next run. */
export function closeRun(result: WorkflowResult, record: RunRecord): WorkflowResult {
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

/** Resolves to the cause, if it could not. */
async function deliver(
  { journal }: ConversationView,
  { definition }: Scheduled,
  result: RunResult,
): Promise<string | undefined> {
  const { agent, actor, origin, onResult, resultRetry } = definition;
  // A retried run has another first run, so its answer is not taken for a repeat of its failure.
  const idempotencyKey = hashOf(workflowInfo().firstExecutionRunId, "result");
  const task: ResultTask = { agent, actor, origin, onResult, result, idempotencyKey };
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
