import { ApplicationFailure, msToNumber } from "@temporalio/common";
import { Deadline, isTimeout, untilAborted } from "../core/base/abort.ts";
import { RetryableError, ToolError } from "../core/base/errors.ts";
import { retryAfterMs } from "../core/base/retry.ts";
import { causeOf } from "../core/base/text.ts";
import { failure, unknownOutcome, withWishes } from "../core/journal/outcome.ts";
import { asActivity } from "./as-activity.ts";
import {
  type Arguments,
  type AttemptResult,
  type Call,
  contextOf,
  endWith,
  notStarted,
  toolDeadline,
  UnprovenFailure,
} from "./call.ts";
import type { Claim } from "./claim.ts";
import { runnerOf } from "./command/index.ts";
import { recordIntent } from "./effect.ts";
import { ConsentNeeded } from "./mcp/oauth/errors.ts";
import { guardCause, shapeResult } from "./results/shape.ts";

/** After an abort, a tool with an effect has this long to say how it ended. */
const GRACE_MS = 500;
/** An MCP call has longer, to say which task it has started. */
const TASK_GRACE_MS = 3000;
const LONGEST_RETRY_AFTER_MS = 3_600_000;

interface RunningTool {
  /** What the tool returns or throws, however late. */
  eventually: Promise<unknown>;
  /** The same, but it rejects if the tool times out or the call is cancelled first. */
  inTime: Promise<unknown>;
  signal: AbortSignal;
}

/** Writes the audit's intent and the mark, and takes the claim. It returns a result if the tool must not start. */
export async function beginEffect(
  call: Call,
  args: Arguments,
  claim: Claim | undefined,
): Promise<AttemptResult | undefined> {
  const { mark } = args;
  try {
    await recordIntent(call, args);
    if (mark) await call.mark(mark, claim?.holds);
    // The claim comes after the mark, so that an attempt which dies with no mark has taken no claim either.
    if (claim && !(await claim.take())) return { type: "wait" };
    if (mark && (await call.isLost())) throw new Error("Temporal gave this attempt up.");
    call.signal.throwIfAborted();
    return undefined;
  } catch (error) {
    return notStarted(error);
  }
}

export function startTool(call: Call, args: Arguments, claim: Claim | undefined): RunningTool {
  const deadline = toolDeadline(call);
  const { signal } = deadline;
  const context = contextOf(call, args, signal);
  call.stopClock = (ms) => {
    void claim?.extend(ms);
    return deadline.hold();
  };
  const graceMs = call.spec.taskMs || call.task.resume?.task ? TASK_GRACE_MS : args.mark && GRACE_MS;
  // An MCP server applies its own defaults, and may refuse those that its schema shows.
  const input = call.spec.policy.mcp ? (args.json as never) : args.value;
  const eventually = asActivity(call, signal, async () => runnerOf(call.tool)(input, context));
  const inTime = untilAborted(signal, eventually).catch((error: unknown) => {
    if (!graceMs || !signal.aborted) throw error;
    return new Deadline().in(graceMs, () => error).run(() => eventually);
  });
  return { eventually, inTime: inTime.finally(() => deadline.clear()), signal };
}

/** Decides what a tool's error or timeout means: a final failure, a safe retry or an unknown outcome. */
export async function resultOfError(
  call: Call,
  error: unknown,
  { running, mark, claim }: { running: RunningTool; mark: string | undefined; claim: Claim | undefined },
): Promise<AttemptResult> {
  if (error instanceof ConsentNeeded) return endWith(error.outcome);
  const { aborted, reason } = running.signal;
  const message = aborted && !isDeliberate(error) ? causeOf(reason) : await guardCause(call, causeOf(error));
  const temporal = !aborted && error instanceof ApplicationFailure ? error : undefined;
  // Temporal's `nonRetryable` says that the failure is final, and not that nothing has changed.
  if (error instanceof UnprovenFailure || temporal?.nonRetryable)
    return endWith({ ...failure("failed", message), unproven: true });
  if (error instanceof ToolError) return endWith(failure("failed", message));
  if (error instanceof RetryableError) {
    return { type: "retry", error: { kind: "failed", message }, retryAfterMs: capped(retryAfterMs(error.retryAfter)) };
  }
  // An error that the guardrail has changed stays out of the log too.
  if (!aborted) call.logDetail("warn", "The tool threw", message, message === causeOf(error) ? error : undefined);
  if (call.tool.effect === "once") {
    if (claim) reportLate(call, claim, running).catch(() => {});
    return { type: "outcome", outcome: withWishes(unknownOutcome(message), call.wishes), mark };
  }
  const kind = !aborted ? "failed" : isTimeout(reason) ? "timeout" : "unavailable";
  const delay = temporal?.nextRetryDelay;
  return { type: "retry", error: { kind, message }, mark, retryAfterMs: delay ? capped(msToNumber(delay)) : undefined };
}

function capped(waitMs: number | undefined): number | undefined {
  return waitMs === undefined ? undefined : Math.min(waitMs, LONGEST_RETRY_AFTER_MS);
}

/** Tells the claim if a tool that was given up does end. An ordinary error leaves the outcome unknown, so it rejects. */
async function reportLate(call: Call, claim: Claim, { eventually }: RunningTool): Promise<void> {
  const outcome = await eventually.then(
    (returned) => shapeResult(call, returned),
    async (error: unknown) => {
      if (!isDeliberate(error) || error instanceof UnprovenFailure) throw error;
      return failure("failed", await guardCause(call, causeOf(error)));
    },
  );
  await claim.report(withWishes(outcome, call.wishes), true);
}

function isDeliberate(error: unknown): boolean {
  return error instanceof ToolError || error instanceof RetryableError;
}
