import { Deadline, timedOut } from "../core/abort.ts";
import { DEFAULTS } from "../core/defaults.ts";
import { toMs } from "../core/duration.ts";
import type { Outcome } from "../core/outcome.ts";
import { refusal } from "../core/outcome.ts";
import { causeOf } from "../core/text.ts";
import type { CallResult } from "../core/work.ts";
import { readArguments } from "./arguments.ts";
import { readCache, writeCache } from "./cache.ts";
import type { Arguments, Call } from "./call.ts";
import { deliver, mayBeKept } from "./deliver.ts";
import { approvalNeeded, checkRateLimit, checkRules } from "./gates.ts";
import { fallBack, lateOutcome, reconcile } from "./recovery.ts";
import { runTool, type Unfinished } from "./run.ts";
import { shape } from "./shape.ts";

export type AttemptResult =
  | (Extract<CallResult, { type: "outcome" }> & { late?: Promise<unknown> })
  | Extract<CallResult, { type: "approval" }>
  | Unfinished;

/** One attempt at a call: schema, business rules, limits, approval, cache, run, shape the result. */
export async function attemptCall(call: Call): Promise<AttemptResult> {
  const admission = await admit(call);
  if (!("args" in admission)) return admission;
  const { args } = admission;
  return withArguments(args, await answer(call, args));
}

type Admission = { args: Arguments } | AttemptResult;

async function passGates(call: Call, signal: AbortSignal): Promise<Admission> {
  const args = await readArguments(call, signal);
  if ("status" in args) return ended(args);
  if (args.mends.length > 0 && call.attempt === 1) call.logDetail("info", "Mended the arguments", args.mends.join(" "));
  // A gate that looked again could refuse a call because of that call's own effect.
  if (call.admitted || (call.task.mode && call.task.mode !== "admit")) return { args };
  const refused = (await checkRules(call, args, signal)) ?? (await checkRateLimit(call));
  if (refused) return withArguments(args, ended(refused));
  return (await approvalNeeded(call, args, signal)) ?? { args };
}

async function answer(call: Call, args: Arguments): Promise<AttemptResult> {
  if (call.task.mode === "admit") return ended({ status: "running" });
  if (call.task.mode === "deliver") return ended(await lateOutcome(call, call.task.result));
  if (call.task.mode === "fallback") return ended(await fallBack(call, args));
  if (call.task.mode === "reconcile") return reconcile(call, args);
  const cached = await readCache(call, args);
  if (cached) return ended({ ...(await deliver(call, cached)), cached: true });

  const ran = await runTool(call, args);
  if (ran.type !== "returned") return ran;
  const shaped = await shape(call, ran.value);
  const outcome = "status" in shaped ? shaped : await deliver(call, shaped);
  const isUnguarded = call.task.hook && call.guard;
  if (!("status" in shaped) && mayBeKept(outcome) && !isUnguarded) await writeCache(call, args, shaped);
  return { type: "outcome", outcome, mark: outcome.status === "ok" ? undefined : ran.mark };
}

/** A gate that throws or hangs refuses the call. */
async function admit(call: Call): Promise<Admission> {
  const limit = call.tool.heartbeatTimeout ?? DEFAULTS.heartbeatTimeout;
  const deadline = new Deadline(call.signal).in(toMs(limit), () => timedOut(`No answer within ${limit}.`));
  try {
    return await deadline.run((signal) => passGates(call, signal));
  } catch (error) {
    if (call.signal.aborted) return { type: "unfinished", error: { kind: "unavailable", message: causeOf(error) } };
    call.logDetail("warn", "A check threw, so the call is refused", causeOf(error), error);
    return ended(refusal(causeOf(error)));
  }
}

function ended(outcome: Outcome): AttemptResult {
  return { type: "outcome", outcome };
}

function withArguments({ json, mends }: Arguments, result: AttemptResult): AttemptResult {
  if (mends.length === 0 || result.type === "approval") return result;
  const mended = { input: json, mends };
  return result.type === "outcome"
    ? { ...result, outcome: { ...result.outcome, ...mended } }
    : { ...result, ...mended };
}
