import { ActivityFailure, isCancellation, log, patched } from "@temporalio/workflow";
import { SIZES } from "../../core/base/sizes.ts";
import { deedsCut, effectsCut, measure, planCut, stagesOf } from "../../core/journal/compaction.ts";
import type { Size } from "../../core/journal/context.ts";
import { type Cut, lastOf } from "../../core/journal/entries.ts";
import { isWaitedFor, MODEL_CHANGED, Outage, passesWithTime } from "../../core/journal/outage.ts";
import { ATTEMPTS, isHandedBack } from "../../core/wire/activities.ts";
import { activityFailure, DEADLINE_SLACK_MS, isSentToQueue, retryPolicyOf, runActivity } from "../activities.ts";
import type { Journal } from "../journal.ts";
import { recordWarnings } from "../record.ts";
import { type Conversation, type ConversationView, modelOf, specOf, type Turn } from "../state.ts";
import { followModelChange } from "./agent.ts";
import { spend } from "./limits.ts";
import { keepsCancelledReply } from "./model-cancel.ts";
import { awaitNextAttempt, countFailure, estimateUsage, modelsOf, retriesInWorkflow } from "./model-failure.ts";
import { awaitPermit, joinQueue, mustQueue, quotaOf } from "./quota.ts";

/** Token counts are estimates, so compaction starts short of the window. */
const WINDOW_SHARE = 0.8;
/** After an overflow our estimate is known to be low, so the new limit is this share of what did not fit. */
const OVERFLOW_SHARE = 0.7;
const SUMMARY_ATTEMPTS = 2;
/** The size of a summary's request that only asks whether a model is up. */
const PROBE_TOKENS = 64;

/** Compacts the context if it is full, and waits out an outage of the models that could write the summary. */
export async function fitContext(conversation: Conversation, turn: Turn): Promise<void> {
  let outage = new Outage(modelsOf(conversation));
  for (;;) {
    try {
      return await compactIfFull(conversation, turn);
    } catch (error) {
      const failure = countFailure(conversation, turn, error);
      if (failure.type === MODEL_CHANGED) {
        await followModelChange(conversation, turn);
        outage = new Outage(modelsOf(conversation));
      } else await awaitNextAttempt(conversation, turn, { outage, failure });
    }
  }
}

/**
 * Compacts the context if it is close to the model's window, or to what a rollover can carry. If the agent waits
 * out outages, it throws the failure of a summary whose model is down or cannot be used.
 */
export async function compactIfFull(conversation: Conversation, turn: Turn): Promise<void> {
  const limit = contextLimitOf(conversation, turn);
  const { tokens, bytes } = measure(conversation.journal.context);
  if (tokens > limit.tokens || bytes > limit.bytes) await compact(conversation, turn, limit);
}

/** For when the provider has reported an overflow. False if nothing more can go. */
export function shrinkContext(conversation: Conversation, turn: Turn): Promise<boolean> {
  const limit = contextLimitOf(conversation, turn);
  const tokens = Math.min(limit.tokens, measure(conversation.journal.context).tokens * OVERFLOW_SHARE);
  return compact(conversation, turn, { ...limit, tokens });
}

/** Whether the reminder of a turn's effects has the calls that failed and yet may have had one. */
function listsFailed(): boolean {
  return patched("remind-of-failed");
}

/** Drops old entries with no model call. An earlier summary stays. */
export function slideWindow(journal: Journal, turn: string, cut: Cut): void {
  const summary = lastOf(journal.context, "compaction")?.summary;
  const done = effectsCut(journal.context, cut, turn, listsFailed);
  journal.append(turn, {
    type: "compaction",
    method: "window",
    summary,
    done,
    deeds: deedsCut(journal.context, cut),
    ...cut,
  });
}

async function compact(conversation: Conversation, turn: Turn, limit: Size): Promise<boolean> {
  const { journal } = conversation;
  const cut = planCut(journal.context, limit, turn.id);
  if (!cut) return false;
  const summarizes = specOf(conversation).compaction === "summarize";
  // Before dropping context to fit a backup model, check with a tiny request that the backup is up.
  if (!summarizes && waitsOutOutages(conversation) && followsFailure(conversation, turn)) {
    await summarize(conversation, turn, { cut, limit: { ...limit, tokens: PROBE_TOKENS } });
  }
  for (const stage of summarizes ? stagesOf(journal.context, cut, limit) : [cut]) {
    const summary = summarizes && (await summarize(conversation, turn, { cut: stage, limit }));
    if (summary) {
      const done = effectsCut(journal.context, stage, turn.id, listsFailed);
      const deeds = deedsCut(journal.context, stage);
      journal.append(turn.id, { type: "compaction", method: "summarize", summary, done, deeds, ...stage });
    } else slideWindow(journal, turn.id, stage);
  }
  return true;
}

/** If the turn's model is down, this waits for it or asks a backup, since context that is dropped never comes back. */
async function summarize(
  conversation: Conversation,
  turn: Turn,
  { cut, limit, model = turn.model }: { cut: Cut; limit: Size; model?: number },
): Promise<string | undefined> {
  const { state, journal } = conversation;
  const { timeoutMs, retry } = modelOf(conversation, { model });
  const roomTokens = Math.ceil(Math.min(limit.tokens, contextLimitOf(conversation, { model }).tokens));
  const waits = waitsOutOutages(conversation);
  const permit = mustQueue(turn, model) ? await awaitPermit(conversation, turn, { mostTokens: roomTokens }) : undefined;
  const quota = quotaOf(conversation, permit, roomTokens);
  try {
    const result = await runActivity(
      "outlast.summary",
      {
        agent: state.agent,
        at: journal.head,
        model,
        cut,
        roomTokens,
        attempts: Math.min(retry.attempts, SUMMARY_ATTEMPTS),
        turn: turn.id,
        telemetry: turn.telemetry,
        quota,
        chosenFor: turn.chosenFor,
      },
      {
        summary: "compacts older context",
        startToCloseTimeout: timeoutMs + DEADLINE_SLACK_MS,
        retry: {
          ...retryPolicyOf({ ...retry, attempts: ATTEMPTS.withLost }),
          nonRetryableErrorTypes: waits ? ["throttled", "unavailable"] : [],
        },
      },
    );
    if (isSentToQueue(result)) {
      joinQueue(turn, result.queue, model);
      return summarize(conversation, turn, { cut, limit, model });
    }
    if (isHandedBack(result)) return undefined;
    spend(state, turn, result.usage);
    recordWarnings(journal, turn, result.warnings ?? []);
    return result.summary;
  } catch (error) {
    if (error instanceof ActivityFailure && isCancellation(error) && keepsCancelledReply()) {
      const inputTokens = Math.min(roomTokens, measure(journal.context).tokens);
      spend(state, turn, estimateUsage(conversation, { model }, { inputTokens }));
    }
    const { type } = activityFailure(error);
    if (type === MODEL_CHANGED) throw error;
    // After `auth` the step would fail as well, so dropping context would gain nothing.
    if ((passesWithTime(type) || type === "auth") && waits && retriesInWorkflow()) throw error;
    countFailure(conversation, turn, error);
    if (passesWithTime(type) && model + 1 < specOf(conversation).models.length) {
      return summarize(conversation, turn, { cut, limit, model: model + 1 });
    }
    log.warn("Summarising failed, so old context is dropped instead.");
    return undefined;
  }
}

/** Whether the step's last attempt failed. Other entries, such as the time, may have come during the pause. */
function followsFailure({ journal }: ConversationView, turn: Turn): boolean {
  const last = journal.context.findLast(({ type }) => type === "model_retry" || type === "reply");
  return last?.type === "model_retry" && last.turn === turn.id;
}

function waitsOutOutages(conversation: ConversationView): boolean {
  return modelsOf(conversation).some(isWaitedFor);
}

function contextLimitOf(conversation: ConversationView, turn: Pick<Turn, "model">): Size {
  const { contextWindow, maxTokens } = modelOf(conversation, turn);
  return {
    tokens: Math.max(contextWindow - maxTokens, contextWindow / 4) * WINDOW_SHARE,
    bytes: specOf(conversation).storage ? SIZES.contextWithStorage : SIZES.context,
  };
}
