// A call to a foreign tool: an activity or a workflow on a worker that has no Outlast in it. It runs in an `outlastCall`
// workflow, where no reset or rollover of the conversation can start it again, and no large result fills that history.
//
// 1. `handOver` runs the tool's own activity, which passes the gates and takes the claim in place of running anything.
// 2. `startForeign` starts the activity or the workflow. `awaitForeign` waits, and stops it on a cancel or a timeout.
// 3. `outcomeOf` puts its result or its error through the end of the pipeline.
import { CancellationScope, condition, isCancellation, patched, sleep, workflowInfo } from "@temporalio/workflow";
import { isDeeperThan, type Json, jsonBytes } from "../../core/base/json.ts";
import { backoffMs } from "../../core/base/retry.ts";
import { INPUT, SIZES } from "../../core/base/sizes.ts";
import { formatBytes } from "../../core/base/text.ts";
import { formatMs } from "../../core/base/time.ts";
import { failure, type Outcome, unknownOutcome, withFailures, withNote } from "../../core/journal/outcome.ts";
import type { ForeignSpec } from "../../core/journal/spec.ts";
import type { HandOver } from "../../core/wire/activities.ts";
import { withOutcome } from "../../core/wire/claim.ts";
import type { HolderRef } from "../../core/wire/effect.ts";
import {
  asDelivered,
  type CallEnd,
  deliverStandalone,
  executeStandalone,
  fallBackStandalone,
  guardStandalone,
} from "../calls/attempts.ts";
import { inDoubt } from "../calls/doubts.ts";
import { NOT_STARTED } from "../calls/not-started.ts";
import type { PreparedCall } from "../calls/task.ts";
import { signalTo } from "../children/signals.ts";
import { holderFor, noteOnClaim, reportToClaim } from "../claims/notes.ts";
import { summaryOf } from "../operator/summaries.ts";
import { unreadableEncodingOf } from "./payloads.ts";
import { type Ending, type Started, startForeign } from "./start.ts";

/** After a cancel or a timeout, the activity or workflow has this long to say how it ended. */
const GRACE_MS = 2000;
/** How often a call is handed over again, if Outlast's own worker dies while it does that. */
const HAND_OVERS = 4;

const WAS_RESET: Ending = { type: "failed", kind: "unavailable", message: "Its workflow was reset." };

export interface ForeignEnd extends CallEnd {
  /** Waits for work that was given up and still runs. If that succeeds after all, the claim hears of it. */
  awaitLate?: () => Promise<void>;
}

export async function executeForeign(prepared: PreparedCall, foreign: ForeignSpec): Promise<ForeignEnd> {
  const admitted = await handOver(prepared);
  const { handOver: handed, holds } = admitted;
  if (!handed) return admitted;
  if (holds && foreign.type === "workflow") await tellOfClaim(prepared, holds);
  const { ending, late } = await runWhileNotStarted(prepared, foreign, handed);
  // Whatever has happened must be recorded, even in a cancelled call.
  const uncancelled = { ...prepared, turn: {} };
  const outcome = await CancellationScope.nonCancellable(() => outcomeOf(uncancelled, ending, handed));
  const awaitLate = late && (() => CancellationScope.nonCancellable(() => reportLate(uncancelled, late, holds)));
  return { type: "outcome", outcome, holds, awaitLate };
}

/** An unknown outcome here means that Outlast's worker was lost. The foreign one has not been asked yet. */
async function handOver(prepared: PreparedCall): Promise<CallEnd> {
  for (let tries = 1; ; tries++) {
    const ended = await executeStandalone(prepared);
    if (ended.outcome.status !== "unknown") return ended;
    const outcome = prepared.turn.cancelled ? NOT_STARTED : failure("unavailable", "It did not start.");
    if (ended.holds) await reportToClaim(prepared, ended.holds, outcome, prepared.task().input);
    if (prepared.turn.cancelled || tries === HAND_OVERS) return { type: "outcome", outcome };
  }
}

/** The claim keeps the call's task from when it was taken, so the conversation need not carry that. */
function tellOfClaim(prepared: PreparedCall, holds: HolderRef): Promise<void> {
  const { home, input } = prepared.task();
  const holder = { ...holderFor(prepared, holds, input), call: undefined };
  const taken = { workflowId: workflowInfo().workflowId, holds, holder };
  return CancellationScope.nonCancellable(() => signalTo(home?.workflowId ?? "", "claimTaken", taken)).catch(() => {});
}

interface Ran {
  ending: Ending;
  /** Set if it was given up while it still ran. */
  late?: Promise<Ending>;
}

/** Temporal retries a call that is safe to repeat. A `once` call is tried again only if its worker did not know it. */
async function runWhileNotStarted(prepared: PreparedCall, foreign: ForeignSpec, handed: HandOver): Promise<Ran> {
  const { tool, turn } = prepared;
  // An operator has reset this very workflow, and the run before may have started the effect. Only code that runs
  // for the first time passes `patched`, so what history has recorded replays as it is.
  const wasReset = (patch: string): boolean =>
    tool.effect === "once" && workflowInfo().runId !== handed.runId && patched(patch);
  for (let attempt = 1; ; attempt++) {
    if (wasReset(`reset-before-attempt-${attempt}`)) return { ending: WAS_RESET };
    if (turn.cancelled) return { ending: { type: "not_started", kind: "cancelled", message: "It was cancelled." } };
    const ran = await awaitForeign(prepared, foreign, startForeign(prepared, foreign, handed));
    if (ran.ending.type === "not_started" && wasReset(`reset-in-attempt-${attempt}`)) return { ending: WAS_RESET };
    if (ran.ending.type !== "not_started" || !ran.ending.mayRetry || attempt >= tool.retry.attempts) return ran;
    await sleep(backoffMs(tool.retry, attempt), { summary: summaryOf(`waits to try ${tool.name} again`) }).catch(
      ignoreCancel,
    );
  }
}

async function awaitForeign({ tool, turn }: PreparedCall, foreign: ForeignSpec, started: Started): Promise<Ran> {
  let ending: Ending | undefined;
  void started.ending.then((each) => {
    ending = each;
  });
  const hasEnded = (): boolean => ending !== undefined;
  const waitFor = (ms: number, what: string): Promise<unknown> =>
    condition(hasEnded, ms, { summary: summaryOf(what) }).catch(ignoreCancel);

  // Temporal times an activity itself. It would terminate a workflow, and let one that no worker takes wait for ever.
  if (foreign.type === "activity") await condition(hasEnded).catch(ignoreCancel);
  else {
    const queueMs = Math.min(tool.queueMs ?? 0, tool.timeoutMs);
    await waitFor(queueMs, `waits for a worker to take ${foreign.name}`);
    const withdrawn = hasEnded() || turn.cancelled ? undefined : await started.withdraw("unavailable");
    if (withdrawn) return { ending: withdrawn };
    if (!hasEnded() && tool.timeoutMs > queueMs) await waitFor(tool.timeoutMs - queueMs, `waits for ${foreign.name}`);
  }
  if (ending) return { ending };

  const stopped: Ending = turn.cancelled
    ? { type: "failed", kind: "cancelled", message: "It was cancelled." }
    : { type: "failed", kind: "timeout", message: `It did not finish within ${formatMs(tool.timeoutMs)}.` };
  started.cancel();
  await CancellationScope.nonCancellable(() => waitFor(GRACE_MS, `waits for ${foreign.name} to stop`));
  const last = ending as Ending | undefined;
  if (last) return { ending: last.type === "failed" ? stopped : last };
  const withdrawn = await started.withdraw(stopped.kind);
  return withdrawn ? { ending: withdrawn } : { ending: stopped, late: started.ending };
}

async function outcomeOf(prepared: PreparedCall, ending: Ending, { guarded }: HandOver): Promise<Outcome> {
  const { effect } = prepared.tool;
  if (ending.type === "returned") return deliver(prepared, ending.result);
  if (ending.type === "not_started") return withNote(failure(ending.kind, ending.message), "The call changed nothing.");

  const { kind, attempts, isFinal } = ending;
  const message = guarded && kind === "failed" ? await guardStandalone(prepared, ending.message) : ending.message;
  const failures = [{ attempt: attempts ?? 1, error: message }];
  const ended = (outcome: Outcome): Outcome => withFailures(outcome, failures, attempts ?? 1);
  // A non-retryable failure is the tool's own answer, but no proof that it changed nothing.
  if (isFinal) return ended({ ...failure(kind, message), ...(effect !== "read" && { unproven: true }) });
  if (effect === "once") return ended(unknownOutcome(message));
  const failed = ended(failure(kind, message));
  const outcome = effect === "read" ? failed : inDoubt(withNote(failed, "It may have taken effect."));
  return kind === "cancelled" ? outcome : fallBackStandalone(prepared, outcome);
}

async function deliver(prepared: PreparedCall, result: Json): Promise<Outcome> {
  const bad = (problem: string): Outcome => failure("bad_result", `The tool ran, but its result ${problem}.`);
  const encoding = unreadableEncodingOf(result);
  if (encoding !== undefined) return bad(`is not JSON but "${encoding}". Give both workers the same payload codecs`);
  if (isDeeperThan(INPUT.depth, result)) return bad(`is nested more than ${INPUT.depth} levels deep`);
  // The result travels on in one payload with the task.
  const [bytes, limit] = [jsonBytes(result), SIZES.rollover - jsonBytes(prepared.task())];
  if (bytes > limit) return bad(`has ${formatBytes(bytes)}, and the limit is ${formatBytes(limit)}`);
  return asDelivered(await deliverStandalone(prepared, result));
}

async function reportLate(prepared: PreparedCall, late: Promise<Ending>, holds: HolderRef | undefined): Promise<void> {
  const ending = await late;
  if (!holds || ending.type !== "returned") return;
  const outcome = await deliver(prepared, ending.result);
  const holder = withOutcome(holderFor(prepared, holds, prepared.task().input), outcome, "tool");
  await noteOnClaim({ names: [holds.claim], note: { type: "report", holder, late: true } });
}

function ignoreCancel(error: unknown): void {
  if (!isCancellation(error)) throw error;
}
