import { ActivityFailure, scheduleActivity, sleep, TimeoutFailure } from "@temporalio/workflow";
import { DEFAULTS } from "../../core/base/defaults.ts";
import { toMs } from "../../core/base/time.ts";
import { measure } from "../../core/journal/compaction.ts";
import type { Outage } from "../../core/journal/outage.ts";
import {
  type ModelQueue,
  type Paced,
  PERMIT_ACTIVITY,
  type Permit,
  type PermitTask,
  permitQueueOf,
} from "../../core/wire/quota.ts";
import { summaryOf } from "../operator/summaries.ts";
import { fairShareOf, priorityOf } from "../priority.ts";
import { type Conversation, type ConversationView, modelOf, specOf, type Turn } from "../state.ts";
import { allowanceFor, checkBudgets } from "./limits.ts";

/**
 * After this long in a queue, and then twice as long each time, a request asks a worker whether it is still served. A
 * deploy may have replaced the model.
 */
const RECHECK_MS = { live: 60_000, batch: 15 * 60_000 };
/** The same for a model that a function chose, whose queue a new worker serves only once it has been asked for it. */
const CHOSEN_RECHECK_MS = 30_000;
/** After a longer wait than this, the turn's next request goes straight to the queue. */
const BACKLOG_MS = 1000;

/** A request's part in the quota, for its task. */
export function quotaOf(conversation: ConversationView, permit?: Permit, mostTokens = Infinity): Paced["quota"] {
  return {
    priority: priorityOf(conversation.state),
    tokens: Math.max(1, Math.ceil(Math.min(mostTokens, measure(conversation.journal.context).tokens))),
    variant: specOf(conversation).variant,
    charged: permit?.charged,
  };
}

export function joinQueue(turn: Turn, queue: ModelQueue, model = turn.model): void {
  turn.queue = { ...queue, model };
}

export function mustQueue(turn: Turn, model = turn.model): boolean {
  return turn.queue?.model === model;
}

/**
 * Waits in the turn's queue, holding no worker slot. It gives no permit if `patienceMs` passes first, or if it is time
 * to ask a worker again.
 */
export async function awaitPermit(
  conversation: Conversation,
  turn: Turn,
  { patienceMs = Infinity, mostTokens }: { patienceMs?: number | undefined; mostTokens?: number },
): Promise<Permit | undefined> {
  const queue = turn.queue as NonNullable<Turn["queue"]>;
  const { priority, tokens } = quotaOf(conversation, undefined, mostTokens) as NonNullable<Paced["quota"]>;
  const summary = summaryOf(`waits for the quota of ${modelOf(conversation, queue).label}`, priority);
  const timeLeftMs = (): number => Math.max(1, allowanceFor(conversation, turn, 1).timeMs ?? Infinity);
  const since = Date.now();
  if (turn.queuedMs === undefined) conversation.journal.append(turn.id, { type: "model_queued", step: turn.steps + 1 });
  turn.queuedMs ??= 0;
  const permit = await scheduleActivity<Permit>(PERMIT_ACTIVITY, [{ tokens } satisfies PermitTask], {
    summary,
    taskQueue: permitQueueOf(queue.name, priority),
    priority: fairShareOf(conversation.state),
    allowEagerDispatch: false,
    cancellationType: "TRY_CANCEL",
    scheduleToStartTimeout: Math.min(
      patienceMs,
      timeLeftMs(),
      (turn.chosenFor ? CHOSEN_RECHECK_MS : RECHECK_MS[priority]) + turn.queuedMs,
    ),
    startToCloseTimeout: "5s",
    retry: { maximumInterval: "1s" },
  }).catch((error: unknown) => {
    if (!(error instanceof ActivityFailure && error.cause instanceof TimeoutFailure)) throw error;
    return undefined;
  });
  const queuedMs = Date.now() - since;
  if (permit?.waitMs) await sleep(Math.min(permit.waitMs, timeLeftMs()), { summary });
  if (!permit || queuedMs < BACKLOG_MS) turn.queue = undefined;
  if (!permit?.down) turn.queuedMs += Date.now() - since;
  checkBudgets(conversation, turn);
  return permit;
}

/**
 * The permit for a step's request. With none, the step begins again: on the next model, if throttling has made the
 * queue as long as a `Retry-After` for which a backup takes over.
 */
export async function awaitPermitOrBackup(
  conversation: Conversation,
  turn: Turn,
  outage: Outage,
): Promise<Permit | undefined> {
  const hasBackup = turn.queue?.learned && outage.hasFreshBackup(turn.model);
  const patienceMs = hasBackup ? toMs(DEFAULTS.model.retry.maxDelay) : undefined;
  const permit = await awaitPermit(conversation, turn, { patienceMs });
  if (!permit && hasBackup) turn.model += 1;
  return permit;
}
