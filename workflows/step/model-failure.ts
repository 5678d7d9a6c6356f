import { type ActivityFailure, ApplicationFailure, patched, sleep, TimeoutFailure } from "@temporalio/workflow";
import { clip } from "../../core/base/text.ts";
import { measure } from "../../core/journal/compaction.ts";
import { MISSING_FILE, type Outage, STORAGE_DOWN } from "../../core/journal/outage.ts";
import type { ModelSpec } from "../../core/journal/spec.ts";
import { NO_USAGE, type Usage, withCost } from "../../core/journal/usage.ts";
import type { Envelope } from "../../core/wire/activities.ts";
import { type FailureDetails, writtenTokens } from "../../core/wire/model.ts";
import { activityFailure } from "../activities.ts";
import { TurnStop } from "../errors.ts";
import { legacyOutageMs } from "../legacy.ts";
import { summaryOf } from "../operator/summaries.ts";
import { tellTime } from "../record.ts";
import { type Conversation, type ConversationView, modelOf, specOf, type Turn } from "../state.ts";
import { allowanceFor, checkBudgets, spend } from "./limits.ts";
import { joinQueue } from "./quota.ts";

const ERROR_LENGTH = 500;

export type ModelFailure = ReturnType<typeof activityFailure> & FailureDetails;

/** False in a history from when Temporal made a model's retries, so that a failed activity had spent them all. */
export function retriesInWorkflow(): boolean {
  return patched("model-retries-in-workflow");
}

/** The agent's models, each with its `outageMs`. A turn that began before an upgrade has a spec without. */
export function modelsOf(conversation: ConversationView): ModelSpec[] {
  return specOf(conversation).models.map((model, index, { length }) => ({
    ...model,
    outageMs: model.outageMs ?? legacyOutageMs(model, index + 1 < length),
  }));
}

/** Reads why an attempt at a reply or a summary failed, and counts what it cost. A cancellation is thrown on. */
export function countFailure(conversation: Conversation, turn: Turn, error: unknown): ModelFailure {
  const failure = activityFailure(error);
  if (!retriesInWorkflow()) return failure;
  const { cause } = error as ActivityFailure;
  const details: FailureDetails = (cause instanceof ApplicationFailure && cause.details?.[0]) || {};
  const frame =
    cause instanceof TimeoutFailure ? (cause.lastHeartbeatDetails as Envelope | undefined)?.frame : undefined;
  const usage = frame ? estimateUsage(conversation, turn, { outputTokens: writtenTokens(frame) }) : details.usage;
  if (usage) spend(conversation.state, turn, usage);
  return { ...failure, ...details, usage };
}

/** For an attempt whose worker cannot say what it cost. The prompt is taken to be the whole context. */
export function estimateUsage(conversation: ConversationView, turn: Pick<Turn, "model">, known: Partial<Usage>): Usage {
  const inputTokens = measure(conversation.journal.context).tokens;
  return withCost({ ...NO_USAGE, inputTokens, ...known, estimated: true }, modelOf(conversation, turn).price);
}

/**
 * Sets the turn's model to the one that is asked next, and waits until it is due. It ends the turn if there is none.
 * The workflow retries, and not Temporal, so that budgets, followers and the other models all hear of each failure.
 */
export async function awaitNextAttempt(
  conversation: Conversation,
  turn: Turn,
  { outage, failure }: { outage: Outage; failure: ModelFailure },
): Promise<void> {
  const { type: kind, message, retryAfterMs, usage } = failure;
  const { label } = modelOf(conversation, turn);
  const giveUp = (): TurnStop =>
    kind === STORAGE_DOWN
      ? new TurnStop("storage_failed", message)
      : new TurnStop("model_failed", `${label}: ${message}`, kind === "rejected" ? { rejected: true } : {});
  if (kind === MISSING_FILE) throw new TurnStop("missing_file", message);
  if (kind === "rejected" || kind === "auth") throw giveUp();
  if (!retriesInWorkflow()) {
    if (turn.model + 1 >= specOf(conversation).models.length) throw giveUp();
    turn.model += 1;
    return;
  }
  if (failure.queue && patched("model-quota")) {
    joinQueue(turn, failure.queue);
    if (outage.excuses({ model: turn.model, kind, retryAfterMs })) {
      if (retryAfterMs) await sleep(retryAfterMs, { summary: summaryOf(`waits to try ${label} again`) });
      return;
    }
  }
  // The outage's clock stands still while the turn is in a queue.
  const next = outage.next({ model: turn.model, kind, retryAfterMs }, Date.now() - (turn.queuedMs ?? 0));
  if (!next) throw giveUp();
  checkBudgets(conversation, turn);
  const retry = conversation.journal.append(turn.id, {
    type: "model_retry",
    step: turn.steps + 1,
    model: label,
    attempt: outage.failuresOf(turn.model, kind),
    error: clip(message, ERROR_LENGTH),
    usage,
    nextModel: modelOf(conversation, next).label,
    ms: next.waitMs,
  });
  turn.model = next.model;
  const waitMs = Math.min(next.waitMs, allowanceFor(conversation, turn, 1).timeMs ?? Infinity);
  if (waitMs > 0) await sleep(waitMs, { summary: summaryOf(`waits to try ${retry.nextModel} again`) });
  checkBudgets(conversation, turn);
  tellTime(conversation, turn);
}
