import { CancellationScope, condition, isCancellation, patched, scheduleLocalActivity } from "@temporalio/workflow";
import type { Reply } from "../../core/journal/entries.ts";
import type { AgentSpec } from "../../core/journal/spec.ts";
import { type HandedBack, isHandedBack } from "../../core/wire/activities.ts";
import type { ModelResult, ModelTask } from "../../core/wire/model.ts";
import { ignoreLateResult } from "../late-results.ts";
import { type Conversation, modelOf, specOf, type Turn } from "../state.ts";
import { spend } from "./limits.ts";
import { countFailure, estimateUsage } from "./model-failure.ts";

/** An old history has a `heartbeatAt` for a live writer too, which then sent heartbeats more often than this. */
const SILENT_MS = 1000;
/** How long a cancel waits for the model's activity to return the reply so far. */
const PARTIAL_REPLY_MS = 1300;

interface Attempt {
  task: ModelTask;
  result: Promise<ModelResult | HandedBack>;
  /** When the step began. */
  askedAt: number;
}

/** False in a history from when a cancel threw away what the model had written and cost. */
export function keepsCancelledReply(): boolean {
  return patched("keep-cancelled-reply");
}

/** The attempt's result. If the turn is cancelled first, it records the reply so far and throws the cancellation. */
export async function resultOrPartialReply(
  conversation: Conversation,
  turn: Turn,
  attempt: Attempt,
): Promise<ModelResult | HandedBack> {
  const { cancelRequested } = CancellationScope.current();
  // Conditions are checked after promises, so a result that comes in the same task as the cancel wins.
  const cancelled = cancelRequested.catch(() => CancellationScope.nonCancellable(() => condition(() => true)));
  const result = await Promise.race([attempt.result, cancelled]);
  if (result) return result;
  if (!keepsCancelledReply()) {
    ignoreLateResult();
    return cancelRequested;
  }
  const reply = await CancellationScope.nonCancellable(() => replySoFar(conversation, turn, attempt));
  if (reply) recordPartialReply(conversation, turn, { ...attempt, reply });
  return cancelRequested;
}

/** The model's activity has all of the text. If its worker is dead, the last heartbeat gives the newest part. */
async function replySoFar(
  conversation: Conversation,
  turn: Turn,
  { task, result }: Attempt,
): Promise<Reply | undefined> {
  let ended: { result?: ModelResult | HandedBack; error?: unknown } | undefined;
  result.then(
    (value) => {
      ended = { result: value };
    },
    (error: unknown) => {
      ended = { error };
    },
  );
  const cancelledAt = Date.now();
  const last = await lastHeartbeat(task, specOf(conversation));
  const isSilent = last?.heartbeatAt !== undefined && cancelledAt - last.heartbeatAt > SILENT_MS;
  const waitMs = last?.waitMs ?? PARTIAL_REPLY_MS;
  if (!isSilent) await condition(() => ended !== undefined, waitMs, { summary: "waits for the reply so far" });

  if (ended?.result) return isHandedBack(ended.result) ? undefined : ended.result;
  if (ended) {
    if (!isCancellation(ended.error)) countFailure(conversation, turn, ended.error);
    return undefined;
  }
  const usage = estimateUsage(conversation, turn, { outputTokens: last?.usage.outputTokens ?? 0 });
  return { model: modelOf(conversation, turn).label, parts: [], stop: "cut", ...last, usage };
}

async function lastHeartbeat(task: ModelTask, { variant, models }: AgentSpec): Promise<ModelResult | undefined> {
  const reading: ModelTask = { ...task, cancelled: { variant, models } };
  const result = await scheduleLocalActivity<ModelResult | HandedBack>("outlast.model", [reading], {
    summary: "reads the last heartbeat",
    startToCloseTimeout: "2s",
    retry: { maximumAttempts: 1 },
  }).catch(() => undefined);
  return result && !isHandedBack(result) ? result : undefined;
}

/** The reply may have been finished meanwhile. Its calls are dropped all the same, since they will never run. */
function recordPartialReply(
  conversation: Conversation,
  turn: Turn,
  { task, askedAt, reply }: Attempt & { reply: Reply },
): void {
  const { model, usage, masked, stop } = reply;
  spend(conversation.state, turn, usage);
  const parts = reply.parts.filter((part) => part.type !== "call");
  if (parts.length === 0 || stop === "blocked") return;
  const place = { step: task.step, read: task.at.seq, ms: Date.now() - askedAt };
  conversation.journal.append(turn.id, { type: "reply", ...place, model, parts, stop: "cut", usage, masked });
}
