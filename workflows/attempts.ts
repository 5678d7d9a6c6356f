import { condition, isCancellation, sleep } from "@temporalio/workflow";
import type { Json } from "../core/json.ts";
import { type CallError, failure, type Outcome, withFailures, withNote } from "../core/outcome.ts";
import { backoffMs } from "../core/retry.ts";
import { type Attempts, type CallResult, type CallTask, isHandedBack } from "../core/work.ts";
import { untilTaken } from "./activities.ts";
import type { KnownCall } from "./call.ts";
import { runCallActivity } from "./call-activity.ts";
import { type Conversation, specOf } from "./state.ts";

export interface Approval {
  input: Json;
}

export interface AttemptOptions {
  approval?: Approval;
  mode?: CallTask["mode"];
}

type Settled = Extract<CallResult, { type: "outcome" | "approval" }>;
type Retry = Extract<CallResult, { type: "retry" }>;

/** Workers that died before a `once` call's mark ran nothing, so this many of them cost it no attempt. */
const FREE_LOSSES = 3;

/** Runs a call in one of the turn's parallel slots, until it has an outcome or needs an approval. */
export async function attemptCall(
  conversation: Conversation,
  known: KnownCall,
  options: AttemptOptions = {},
): Promise<Settled> {
  const progress: Progress = { before: { failures: [] }, scheduled: false };
  try {
    const result = await inSlot(conversation, () => attemptUntilSettled(conversation, known, options, progress));
    if (result.type === "outcome" && result.mark) known.turn.unsettled.push(result.mark);
    return result;
  } catch (error) {
    if (!isCancellation(error)) throw error;
    return { type: "outcome", outcome: cancelled(known, progress) };
  }
}

interface Progress {
  before: Attempts;
  /** An activity is out, and Temporal may have retried it without our seeing. */
  scheduled: boolean;
}

async function attemptUntilSettled(
  conversation: Conversation,
  known: KnownCall,
  options: AttemptOptions,
  progress: Progress,
): Promise<Settled> {
  const { tool, turn } = known;
  for (let losses = 0; ; ) {
    const result = await untilTaken(specOf(conversation).deployGraceMs, async (offer) => {
      progress.scheduled = true;
      const each = await runCallActivity(conversation, known, { ...options, ...offer, before: progress.before });
      progress.scheduled = false;
      if ("failures" in each) progress.before = { failures: each.failures, mark: each.mark };
      return each;
    });
    if (isHandedBack(result)) {
      turn.stale = true;
      return { type: "outcome", outcome: gaveUp({ kind: "unavailable", message: result.handedBack }, progress.before) };
    }
    if (result.type !== "retry") return result;
    if (turn.cancelled) return { type: "outcome", outcome: cancelled(known, progress) };

    if (tool.effect === "once" && result.error.kind === "unavailable") losses += 1;
    const spent = result.failures.length - Math.min(losses, FREE_LOSSES);
    if (options.mode || spent >= tool.retry.attempts) return exhausted(conversation, known, options, result);
    await sleep(Math.max(1, result.retryAfterMs ?? (spent > 0 ? backoffMs(tool.retry, spent) : 0)));
  }
}

async function exhausted(
  conversation: Conversation,
  known: KnownCall,
  options: AttemptOptions,
  { error, input, mends, failures, mark }: Retry,
): Promise<Settled> {
  const outcome = { ...gaveUp(error, { failures, mark }), input, mends };
  if (options.mode || !known.tool.fallsBack) return { type: "outcome", outcome };
  const result = await runCallActivity(conversation, known, { ...options, mode: "fallback", before: { failures } });
  if (result.type !== "outcome" || result.outcome.status !== "ok") return { type: "outcome", outcome };
  const why = `This is a fallback, since the tool failed: ${error.message}`;
  const noted = withNote(result.outcome, outcome.note ? `${why} ${outcome.note}` : why);
  return { type: "outcome", outcome: { ...withFailures(noted, failures), fallback: true } };
}

function gaveUp({ kind, message }: CallError, { failures, mark }: Attempts): Outcome {
  const outcome = withFailures(failure(kind, message), failures);
  return mark ? withNote(outcome, "It may have taken effect.") : outcome;
}

/** A `once` call that began its effect never comes here: its activity or its timeout reports it as unknown. */
function cancelled({ tool }: KnownCall, { before, scheduled }: Progress): Outcome {
  const mayHaveRun = tool.effect === "idempotent" && (scheduled || before.mark !== undefined);
  const message = `The turn was cancelled. ${mayHaveRun ? "The call may have taken effect." : "The call changed nothing."}`;
  return gaveUp({ kind: "cancelled", message }, { failures: before.failures });
}

async function inSlot<T>(conversation: Conversation, work: () => Promise<T>): Promise<T> {
  const isFree = (): boolean =>
    !conversation.frozen && conversation.calling < specOf(conversation).limits.parallelCalls;
  while (!isFree()) await condition(isFree);
  conversation.calling += 1;
  try {
    return await work();
  } finally {
    conversation.calling -= 1;
  }
}
