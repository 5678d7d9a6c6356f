import { isCancellation, sleep } from "@temporalio/workflow";
import { backoffMs } from "../../core/base/retry.ts";
import { type CallError, failure, type Outcome, withFailures, withNote } from "../../core/journal/outcome.ts";
import type { ToolSpec } from "../../core/journal/spec.ts";
import { type Attempts, type CallResult, isHandedBack } from "../../core/wire/activities.ts";
import { untilTaken } from "../activities.ts";
import { stopTurn } from "../inbox/inbox.ts";
import { summaryOf } from "../operator/summaries.ts";
import type { Conversation } from "../state.ts";
import { runCallActivity } from "./activity.ts";
import type { KnownCall } from "./call.ts";
import { noteEffect } from "./effect-order.ts";
import { type AttemptOptions, type Job, jobOf } from "./job.ts";
import { cancelledBeforeStart, inSlot } from "./slot.ts";

export type Ended = Extract<CallResult, { type: "outcome" }>;
type Settled = Extract<CallResult, { type: "outcome" | "approval" }>;
type Wait = Extract<CallResult, { type: "wait" }>;
type Retry = Extract<CallResult, { type: "retry" }>;

/** Workers that died before a `once` call's mark ran nothing, so this many of them cost it no attempt. */
const FREE_LOSSES = 3;
const WAIT = { share: 0.1, shortestMs: 20, longestMs: 3_600_000 };

/** Runs a call in one of the turn's parallel slots, until it has an outcome or needs an approval. */
export async function attemptCall(
  conversation: Conversation,
  known: KnownCall,
  options: AttemptOptions = {},
): Promise<Settled> {
  // The slot is given up for each wait, since the call that has the claim may need it.
  let job: Job | undefined;
  const attempt = (): Promise<Settled | Wait> =>
    inSlot(conversation, () => {
      job = jobOf(conversation, known);
      return runAttempts(job, options);
    });
  const first = await attempt().catch(notStarted);
  const result = first.type === "wait" ? await waitForClaim(known.tool, attempt) : first;
  if (!options.mode || options.mode === "admit")
    noteEffect(conversation, known, { result, hasClaims: job?.task().serves !== undefined });
  if (result.type === "outcome" && result.orphaned) stopTurn(conversation);
  return result;
}

/** The same, for a workflow that has only this call. */
export async function runJob(job: Job, options: AttemptOptions): Promise<Settled> {
  const first = await runAttempts(job, options);
  return first.type === "wait" ? waitForClaim(job.tool, () => runAttempts(job, options)) : first;
}

/** Tries again while another call has the claim. Pauses grow with the time waited, so days leave little history. */
export async function waitForClaim({ name }: ToolSpec, attempt: () => Promise<Settled | Wait>): Promise<Settled> {
  const since = Date.now();
  try {
    for (;;) {
      const ms = Math.min((Date.now() - since) * WAIT.share, WAIT.longestMs);
      await sleep(Math.max(WAIT.shortestMs, Math.ceil(ms)), { summary: summaryOf(`${name} waits for an equal call`) });
      const result = await attempt();
      if (result.type !== "wait") return result;
    }
  } catch (error) {
    return notStarted(error);
  }
}

function notStarted(error: unknown): Settled {
  return { type: "outcome", outcome: cancelledBeforeStart(error) };
}

async function runAttempts(job: Job, options: AttemptOptions): Promise<Settled | Wait> {
  const progress: Progress = { before: { failures: [] }, scheduled: false };
  try {
    return await attemptUntilSettled(job, options, progress);
  } catch (error) {
    if (!isCancellation(error)) throw error;
    return { type: "outcome", outcome: cancelled(job, options, progress) };
  }
}

interface Progress {
  before: Attempts;
  /** An activity is out, and Temporal may have retried it without our seeing. */
  scheduled: boolean;
}

async function attemptUntilSettled(job: Job, options: AttemptOptions, progress: Progress): Promise<Settled | Wait> {
  const { tool, turn } = job;
  for (let losses = 0; ; ) {
    const result = await untilTaken(job.graceMs, async (offer) => {
      progress.scheduled = true;
      const each = await runCallActivity(job, { ...options, ...offer, before: progress.before });
      progress.scheduled = false;
      if ("failures" in each)
        progress.before = { failures: each.failures, mark: each.mark, checkpoint: each.checkpoint };
      return each;
    });
    if (isHandedBack(result)) {
      turn.stale = true;
      return { type: "outcome", outcome: gaveUp({ kind: "unavailable", message: result.handedBack }, progress.before) };
    }
    if (result.type !== "retry") return result;
    if (turn.cancelled) return { type: "outcome", outcome: cancelled(job, options, progress) };

    if (tool.effect === "once" && result.error.kind === "unavailable") losses += 1;
    const spent = result.failures.length - Math.min(losses, FREE_LOSSES);
    if (options.mode || spent >= tool.retry.attempts) return exhausted(job, options, result);
    await sleep(Math.max(1, result.retryAfterMs ?? (spent > 0 ? backoffMs(tool.retry, spent) : 0)), {
      summary: summaryOf(`waits to try ${tool.name} again`),
    });
  }
}

async function exhausted(
  job: Job,
  options: AttemptOptions,
  { error, input, mends, failures, mark }: Retry,
): Promise<Settled> {
  const outcome = { ...gaveUp(error, { failures, mark }), input, mends };
  if (options.mode || !job.tool.fallsBack) return { type: "outcome", outcome, mark };
  const result = await runCallActivity(job, { ...options, mode: "fallback", before: { failures } });
  if (result.type !== "outcome" || result.outcome.status !== "ok") return { type: "outcome", outcome, mark };
  const why = `This is a fallback, since the tool failed: ${error.message}`;
  const noted = withNote(result.outcome, outcome.note ? `${why} ${outcome.note}` : why);
  return { type: "outcome", outcome: { ...withFailures(noted, failures), fallback: true }, mark };
}

function gaveUp({ kind, message }: CallError, { failures, mark }: Attempts): Outcome {
  const outcome = withFailures(failure(kind, message), failures);
  return mark ? withNote(outcome, "It may have taken effect.") : outcome;
}

/** A `once` call that began its effect never comes here: its activity or its timeout reports it as unknown. */
function cancelled({ tool }: Job, { mode }: AttemptOptions, { before, scheduled }: Progress): Outcome {
  const mayHaveRun = tool.effect === "idempotent" && !mode && (scheduled || before.mark !== undefined);
  const message = `It was cancelled. ${mayHaveRun ? "The call may have taken effect." : "The call changed nothing."}`;
  return gaveUp({ kind: "cancelled", message }, { failures: before.failures });
}
