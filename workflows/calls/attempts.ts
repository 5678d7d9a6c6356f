// Runs a call's activities until there is a result. Every decision to try a call again is made in this file:
//
// - A `read` or `idempotent` call fails: Temporal retries it, up to the tool's `retry.attempts` (`temporalRetryOf`).
// - A `once` call fails before its mark, or with a RetryableError: the workflow retries it (`attemptUntilDone`).
//   Temporal must not, since the next attempt's first heartbeat could erase the mark.
// - A `once` call is lost after its mark: nobody retries it. Its outcome is unknown.
// - A stage after the effect fails, such as reading a result: Temporal retries it, even if the tool has one attempt.
// - A worker with another config hands the call back: it is offered to others for `deployGrace`, and loses no attempt.
// - Another call holds its claim: it asks again until that call has ended (`waitForClaim`), and loses no attempt.
// - An MCP call pauses, for a question or as a task: it goes on from there (`finishPaused`), and is never started again.
// - No attempt is left: the tool's `fallback` runs, if it has one (`giveUpOrFallBack`).

import { CancellationScope, isCancellation, sleep } from "@temporalio/workflow";
import type { Json } from "../../core/base/json.ts";
import { backoffMs, type Retry } from "../../core/base/retry.ts";
import { type CallError, failure, type Outcome, withFailures, withNote } from "../../core/journal/outcome.ts";
import type { ToolSpec } from "../../core/journal/spec.ts";
import { type Attempts, type CallResult, type CallResultOf, isHandedBack } from "../../core/wire/activities.ts";
import type { Paused } from "../../core/wire/paused.ts";
import { untilTaken } from "../activities.ts";
import { stopTurn } from "../inbox/stop-turn.ts";
import { summaryOf } from "../operator/summaries.ts";
import { type Conversation, specOf } from "../state.ts";
import { type ActivityRun, runCallActivity } from "./activity.ts";
import type { KnownCall } from "./call.ts";
import { inDoubt } from "./doubts.ts";
import { noteEffect } from "./effects.ts";
import { cancelledBeforeStart } from "./not-started.ts";
import { endMcpAttempts, finishPaused, type PausedCall, pauseToResume } from "./paused.ts";
import { type PreparedCall, prepareCall } from "./task.ts";

/** How a call has ended: the `outcome` for the journal, with the mark or the claim that it still holds. */
export type CallEnd = CallResultOf<"outcome">;
type Attempted = CallResultOf<"outcome" | "approval" | "wait">;
type Options = Pick<ActivityRun, "mode" | "result" | "approval" | "resume">;

/** Workers that died before a `once` call's mark ran nothing, so this many of them cost it no attempt. */
const FREE_LOSSES = 3;
const FALLBACK_ATTEMPTS = 2;
/** The stages after an effect repeat nothing, and giving one up would lose what the call has done. */
const ATTEMPTS_AFTER_EFFECT = 10;
const WAIT = { share: 0.1, shortestMs: 20, longestMs: 3_600_000 };

/** A stage of a call that runs in the tool's activity. With an `approval`, it never asks for another. */
export type Stage = (
  conversation: Conversation,
  known: KnownCall,
  approval?: Options["approval"],
) => Promise<CallEnd | CallResultOf<"approval">>;

/** Validates the call, applies the tool's policy, and runs the tool. */
export const executeCall: Stage = (conversation, known, approval) => {
  const paused = pauseToResume(conversation, known.call.id);
  if (!paused) return attemptInTurn(conversation, known, { approval });
  const call = pausedCall(prepareCall(conversation, known), approval);
  return finishPaused({ ...call, inTurn: { conversation, known } }, paused, { isAsked: true });
};

/** Only validates the call and applies the policy, for a tool that runs elsewhere. A call that passes is `running`. */
export const admitCall: Stage = (conversation, known, approval) =>
  attemptInTurn(conversation, known, { mode: "admit", approval });

/** Asks the tool's `reconcile` whether a call with an unknown outcome took effect. */
export const reconcileCall: Stage = (conversation, known, approval) =>
  attemptInTurn(conversation, known, { mode: "reconcile", approval });

/** Puts a result that no tool function returned through the end of the pipeline: schema, guardrail, `toModel`, cut. */
export async function deliverResult(
  conversation: Conversation,
  known: KnownCall,
  { input, result }: { input: Json; result: Json },
): Promise<Outcome> {
  // The work is done, so its result is worth having even in a cancelled turn.
  const uncancelled = { ...known, turn: { ...known.turn, cancelled: false } };
  const delivered = await CancellationScope.nonCancellable(() =>
    attemptInTurn(conversation, uncancelled, { mode: "deliver", approval: { input }, result }),
  );
  return asDelivered(delivered);
}

/** The call has had its effect, so whatever kept its result from passing is a bad result. */
export function asDelivered(delivered: CallResult): Outcome {
  const { outcome } = delivered as CallEnd;
  if (!outcome.error || outcome.error.kind === "bad_result") return outcome;
  return failure("bad_result", `The tool ran, but its result could not be read: ${outcome.error.message}`);
}

/** A standalone stage runs in a workflow that has only this call, which is already approved. */
export function executeStandalone(prepared: PreparedCall): Promise<CallEnd> {
  return attemptStandalone(prepared, {});
}

export function reconcileStandalone(prepared: PreparedCall): Promise<CallEnd> {
  return attemptStandalone(prepared, { mode: "reconcile" });
}

export function deliverStandalone(prepared: PreparedCall, result: Json): Promise<CallEnd> {
  return attemptStandalone(prepared, { mode: "deliver", result });
}

/** A foreign tool's error, as the guardrail lets the model read it. */
export async function guardStandalone(prepared: PreparedCall, message: string): Promise<string> {
  const { result } = (await attemptStandalone(prepared, { mode: "guard", result: message })).outcome;
  return typeof result === "string" ? result : "Its error is withheld, since the guardrail could not check it.";
}

/** The answer of the tool's `fallback` if it has one that works, and otherwise the `failed` outcome itself. */
export async function fallBackStandalone(prepared: PreparedCall, failed: Outcome): Promise<Outcome> {
  const { error, failures = [] } = failed;
  const spent = { type: "retry", error: error as CallError, failures } as const;
  const { outcome } = (await giveUpOrFallBack(
    prepared,
    { approval: { input: prepared.task().input } },
    spent,
  )) as CallEnd;
  if (!outcome.fallback) return failed;
  const note = [outcome.note, failed.note].filter(Boolean).join(" ");
  return { ...outcome, attempts: failed.attempts, note, unproven: failed.unproven };
}

async function attemptInTurn(conversation: Conversation, known: KnownCall, options: Options): ReturnType<Stage> {
  // The slot is given up for each wait, since the call that has the claim may need it.
  let prepared: PreparedCall | undefined;
  const attempt = (): Promise<Attempted> =>
    conversation.gate.inSlot(specOf(conversation).limits.parallelCalls, () => {
      prepared = prepareCall(conversation, known);
      return runAttempts(prepared, options);
    });
  if (known.tool.policy.mcp) conversation.mcpCalls.set(known.call.id, known);
  const first = await attempt().catch(notStarted);
  const result = first.type === "wait" ? await waitForClaim(known.tool, attempt) : first;
  endMcpAttempts(conversation, known.call.id);
  if (!options.mode || options.mode === "admit")
    noteEffect(conversation, known, { result, hasClaims: prepared?.task().serves !== undefined });
  if (result.type === "outcome" && result.orphaned) stopTurn(conversation);
  if (result.type !== "outcome" || !result.paused) return result;
  return finishPaused(
    { ...pausedCall(prepared as PreparedCall, options.approval), inTurn: { conversation, known } },
    result,
  );
}

function pausedCall(prepared: PreparedCall, approval: Options["approval"]): PausedCall {
  const send = (resume: Paused): Promise<CallEnd> => runAttempts(prepared, { approval, resume }) as Promise<CallEnd>;
  return { prepared, input: approval?.input, send };
}

async function attemptStandalone(prepared: PreparedCall, stage: Options): Promise<CallEnd> {
  const attempt = (): Promise<Attempted> =>
    runAttempts(prepared, { ...stage, approval: { input: prepared.task().input } });
  const first = await attempt();
  const finish = (ended: Attempted): CallEnd | Promise<CallEnd> =>
    ended.type === "outcome" && ended.paused
      ? finishPaused(pausedCall(prepared, undefined), ended)
      : (ended as CallEnd);
  if (first.type !== "wait") return finish(first);
  const waited = waitForClaim(prepared.tool, attempt) as Promise<CallEnd>;
  return prepared.tool.taskMs ? waited.then(finish) : waited;
}

/** Tries again while another call has the claim. Pauses grow with the time waited, so days leave little history. */
export async function waitForClaim({ name }: ToolSpec, attempt: () => Promise<Attempted>): ReturnType<Stage> {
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

function notStarted(error: unknown): CallEnd {
  return { type: "outcome", outcome: cancelledBeforeStart(error) };
}

async function runAttempts(prepared: PreparedCall, options: Options): Promise<Attempted> {
  const progress: Progress = { before: { failures: [] }, scheduled: false };
  try {
    return await attemptUntilDone(prepared, options, progress);
  } catch (error) {
    if (!isCancellation(error)) throw error;
    return { type: "outcome", outcome: cancelled(prepared, options, progress) };
  }
}

interface Progress {
  before: Attempts;
  /** An activity is scheduled, and Temporal may have made attempts that the workflow has not heard of. */
  scheduled: boolean;
}

async function attemptUntilDone(prepared: PreparedCall, options: Options, progress: Progress): Promise<Attempted> {
  const { tool, turn } = prepared;
  for (let losses = 0; ; ) {
    const result = await untilTaken(prepared.graceMs, async (offer) => {
      progress.scheduled = true;
      const each = await runOneActivity(prepared, { ...options, ...offer, before: progress.before });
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
    if (turn.cancelled) return { type: "outcome", outcome: cancelled(prepared, options, progress) };

    if (tool.effect === "once" && result.error.kind === "unavailable") losses += 1;
    const spent = result.failures.length - Math.min(losses, FREE_LOSSES);
    if (options.mode || spent >= tool.retry.attempts) return giveUpOrFallBack(prepared, options, result);
    await sleep(Math.max(1, result.retryAfterMs ?? (spent > 0 ? backoffMs(tool.retry, spent) : 0)), {
      summary: summaryOf(`waits to try ${tool.name} again`),
    });
  }
}

function runOneActivity(prepared: PreparedCall, options: Omit<ActivityRun, "retry">): Promise<CallResult> {
  return runCallActivity(prepared, { ...options, retry: temporalRetryOf(prepared.tool, options) });
}

function temporalRetryOf({ effect, retry }: ToolSpec, { mode, before }: Omit<ActivityRun, "retry">): Retry {
  const left = Math.max(1, retry.attempts - before.failures.length);
  if (mode === "deliver" || mode === "guard" || mode === "reconcile")
    return { ...retry, attempts: Math.max(left, ATTEMPTS_AFTER_EFFECT) };
  if (mode) return { ...retry, attempts: mode === "fallback" ? FALLBACK_ATTEMPTS : left };
  // Temporal counts its backoff from this activity's first attempt, which may not be the call's.
  return { ...retry, attempts: effect === "once" ? 1 : left, delayMs: backoffMs(retry, before.failures.length + 1) };
}

async function giveUpOrFallBack(
  prepared: PreparedCall,
  options: Options,
  { error, input, mends, failures, mark }: CallResultOf<"retry">,
): ReturnType<Stage> {
  const outcome = { ...gaveUp(error, { failures, mark }), input, mends };
  if (options.mode || !prepared.tool.fallsBack) return { type: "outcome", outcome, mark };
  const result = await runOneActivity(prepared, { ...options, mode: "fallback", before: { failures } });
  if (result.type !== "outcome" || result.outcome.status !== "ok") return { type: "outcome", outcome, mark };
  const why = `This is a fallback, since the tool failed: ${error.message}`;
  const noted = withNote(result.outcome, outcome.note ? `${why} ${outcome.note}` : why);
  const { unproven } = outcome;
  return { type: "outcome", outcome: { ...withFailures(noted, failures), fallback: true, unproven }, mark };
}

function gaveUp({ kind, message }: CallError, { failures, mark }: Attempts): Outcome {
  const outcome = withFailures(failure(kind, message), failures);
  return mark ? inDoubt(withNote(outcome, "It may have taken effect.")) : outcome;
}

/** A `once` call that began its effect never comes here: its activity or its timeout reports it as unknown. */
function cancelled({ tool }: PreparedCall, { mode }: Options, { before, scheduled }: Progress): Outcome {
  const mayHaveRun = tool.effect === "idempotent" && !mode && (scheduled || before.mark !== undefined);
  const message = `It was cancelled. ${mayHaveRun ? "The call may have taken effect." : "The call changed nothing."}`;
  const outcome = gaveUp({ kind: "cancelled", message }, { failures: before.failures });
  return mayHaveRun ? inDoubt(outcome) : outcome;
}
