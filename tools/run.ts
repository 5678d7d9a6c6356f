import { Deadline, isTimeout, untilAborted } from "../core/abort.ts";
import { RetryableError, ToolError } from "../core/errors.ts";
import { type CallError, failure, type Outcome, unknownOutcome } from "../core/outcome.ts";
import { retryAfterMs } from "../core/retry-after.ts";
import { causeOf } from "../core/text.ts";
import { markOf } from "../core/work.ts";
import { idempotencyKeyOf } from "./arguments.ts";
import { recordIntent } from "./audit.ts";
import { type Arguments, type Call, contextOf, toolDeadline } from "./call.ts";
import { runnerOf } from "./command/index.ts";
import { guardCause } from "./deliver.ts";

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
  /** `late` is the tool's own promise, which may still be kept. */
  | { type: "outcome"; outcome: Outcome; mark?: string; late?: Promise<unknown> }
  | Unfinished;

/** Writes the mark, runs the tool against its timeout, and says truthfully how that ended. */
export async function runTool(call: Call, args: Arguments): Promise<Ran> {
  const { tool, name } = call;
  const mark = tool.effect === "read" ? undefined : markOf(name, args.json);
  try {
    await recordIntent(call, args);
    if (mark) await call.mark(mark);
    call.signal.throwIfAborted();
  } catch (error) {
    return { type: "unfinished", error: { kind: "unavailable", message: `It did not start: ${causeOf(error)}` } };
  }

  const deadline = toolDeadline(call);
  const context = contextOf(call, idempotencyKeyOf(call, args), deadline.signal);
  const running = (async () => runnerOf(tool)(args.value, context))();
  try {
    const value = await untilAborted(deadline.signal, running).catch((error: unknown) => {
      if (!mark || !deadline.signal.aborted) throw error;
      return new Deadline().in(GRACE_MS, () => error).run(() => running);
    });
    return { type: "returned", value, mark };
  } catch (error) {
    const ran = await failureOf(call, { error, signal: deadline.signal, mark });
    return ran.type === "outcome" && ran.mark ? { ...ran, late: running } : ran;
  } finally {
    deadline.clear();
  }
}

async function failureOf(
  call: Call,
  { error, signal, mark }: { error: unknown; signal: AbortSignal; mark?: string },
): Promise<Ran> {
  const { aborted, reason } = signal;
  const isDeliberate = error instanceof ToolError || error instanceof RetryableError;
  const message = aborted && !isDeliberate ? causeOf(reason) : await guardCause(call, causeOf(error));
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
