import { Deadline, isTimeout, untilAborted } from "../core/base/abort.ts";
import { RetryableError, ToolError } from "../core/base/errors.ts";
import { retryAfterMs } from "../core/base/retry.ts";
import { causeOf } from "../core/base/text.ts";
import { type CallError, failure, type Outcome, unknownOutcome } from "../core/journal/outcome.ts";
import { type Arguments, type Call, contextOf, toolDeadline, UnprovenFailure } from "./call.ts";
import type { Claim } from "./claim.ts";
import { runnerOf } from "./command/index.ts";
import { idempotencyKeyOf, markFor, recordIntent } from "./effect.ts";
import { lateOutcome } from "./recovery.ts";
import { guardCause } from "./results/deliver.ts";

/** After an abort, a tool with an effect has this long to say how it ended. */
const GRACE_MS = 500;
const LONGEST_RETRY_AFTER_MS = 3_600_000;

/** The attempt failed, and another is safe. With `mark`, its effect may have happened. */
export interface Unfinished extends Pick<Outcome, "input" | "mends"> {
  type: "unfinished";
  error: CallError;
  retryAfterMs?: number;
  mark?: string;
}

export type Ran =
  | { type: "returned"; value: unknown; mark?: string }
  | { type: "outcome"; outcome: Outcome; mark?: string }
  | { type: "wait" }
  | Unfinished;

/** Writes the mark, takes the claim, runs the tool against its timeout, and says truthfully how that ended. */
export async function runTool(call: Call, args: Arguments, claim: Claim | undefined): Promise<Ran> {
  const { tool } = call;
  const mark = markFor(call, args);
  try {
    await recordIntent(call, args);
    if (mark) await call.mark(mark, claim?.holds);
    // After the mark, so that an attempt which dies with nothing on record has taken nothing either.
    if (claim && !(await claim.take())) return { type: "wait" };
    if (mark && (await call.isLost())) throw new Error("Temporal gave this attempt up.");
    call.signal.throwIfAborted();
  } catch (error) {
    return notStarted(error);
  }

  const deadline = toolDeadline(call);
  const context = contextOf(call, idempotencyKeyOf(call, args), deadline.signal);
  // An MCP server applies its own defaults, and may refuse those that its schema shows.
  const input = call.spec.policy.mcp ? (args.json as never) : args.value;
  const running = (async () => runnerOf(tool)(input, context))();
  try {
    const value = await untilAborted(deadline.signal, running).catch((error: unknown) => {
      if (!mark || !deadline.signal.aborted) throw error;
      return new Deadline().in(GRACE_MS, () => error).run(() => running);
    });
    return { type: "returned", value, mark };
  } catch (error) {
    const ran = await failureOf(call, { error, signal: deadline.signal, mark });
    if (claim && ran.type === "outcome" && ran.mark) reportLate(call, claim, running).catch(() => {});
    return ran;
  } finally {
    deadline.clear();
  }
}

export function notStarted(error: unknown): Unfinished {
  return { type: "unfinished", error: { kind: "unavailable", message: `It did not start: ${causeOf(error)}` } };
}

/** A tool that was given up may still say how it ended. A plain error says nothing new, and is thrown on. */
async function reportLate(call: Call, claim: Claim, running: Promise<unknown>): Promise<void> {
  const outcome = await running.then(
    (returned) => lateOutcome(call, returned),
    async (error: unknown) => {
      const changedNothing = error instanceof ToolError || error instanceof RetryableError;
      if (!changedNothing || error instanceof UnprovenFailure) throw error;
      return failure("failed", await guardCause(call, causeOf(error)));
    },
  );
  await claim.report(outcome, true);
}

async function failureOf(
  call: Call,
  { error, signal, mark }: { error: unknown; signal: AbortSignal; mark?: string },
): Promise<Ran> {
  const { aborted, reason } = signal;
  const isDeliberate = error instanceof ToolError || error instanceof RetryableError;
  const message = aborted && !isDeliberate ? causeOf(reason) : await guardCause(call, causeOf(error));
  if (error instanceof UnprovenFailure)
    return { type: "outcome", outcome: { ...failure("failed", message), unproven: true } };
  if (error instanceof ToolError) return { type: "outcome", outcome: failure("failed", message) };
  if (error instanceof RetryableError) {
    const wait = retryAfterMs(error.retryAfter);
    const retryAfter = wait === undefined ? undefined : Math.min(wait, LONGEST_RETRY_AFTER_MS);
    return { type: "unfinished", error: { kind: "failed", message }, retryAfterMs: retryAfter };
  }
  // An error that the guardrail has changed stays out of the log too.
  if (!aborted) call.logDetail("warn", "The tool threw", message, message === causeOf(error) ? error : undefined);
  if (call.tool.effect === "once") return { type: "outcome", outcome: unknownOutcome(message), mark };
  const kind = !aborted ? "failed" : isTimeout(reason) ? "timeout" : "unavailable";
  return { type: "unfinished", error: { kind, message }, mark };
}
