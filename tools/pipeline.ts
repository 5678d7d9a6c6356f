import { Deadline, timedOut } from "../core/base/abort.ts";
import { DEFAULTS } from "../core/base/defaults.ts";
import { causeOf } from "../core/base/text.ts";
import { toMs } from "../core/base/time.ts";
import { failure, type Outcome, refusal, withNote } from "../core/journal/outcome.ts";
import type { CallResult } from "../core/wire/activities.ts";
import { readArguments } from "./arguments.ts";
import { readCache, writeCache } from "./cache.ts";
import type { Arguments, Call } from "./call.ts";
import { alreadyDone, Claim } from "./claim.ts";
import { markFor } from "./effect.ts";
import { approvalNeeded, approvalToRepeat, checkRateLimit, checkRules } from "./gates.ts";
import { fallBack, lateOutcome, reconcile } from "./recovery.ts";
import { deliver, mayBeKept } from "./results/deliver.ts";
import { shape } from "./results/shape.ts";
import { notStarted, runTool, type Unfinished } from "./run.ts";

export type AttemptResult = Extract<CallResult, { type: "outcome" | "approval" | "wait" }> | Unfinished;

/** One attempt at a call: schema, business rules, claim, limits, approval, cache, run, shape the result. */
export async function attemptCall(call: Call): Promise<AttemptResult> {
  const inTime = gatesOf(call);
  const args = await inTime((signal) => readArguments(call, signal));
  if (!("json" in args)) return asResult(args);
  if (args.mends.length > 0 && call.attempt === 1) call.logDetail("info", "Mended the arguments", args.mends.join(" "));
  const claim = Claim.of(call, args);
  const stopped = await passGates(call, args, { claim, inTime });
  return withArguments(args, stopped ? asResult(stopped) : await answer(call, args, claim));
}

type InTime = <T>(gate: (signal: AbortSignal) => Promise<T>) => Promise<T | AttemptResult>;

async function passGates(
  call: Call,
  args: Arguments,
  { claim, inTime }: { claim: Claim | undefined; inTime: InTime },
): Promise<AttemptResult | Outcome | undefined> {
  // A gate that looked again could refuse a call because of that call's own effect.
  if (call.admitted || (call.task.mode && call.task.mode !== "admit")) return undefined;
  const refused = await inTime((signal) => checkRules(call, args, signal));
  if (refused) return refused;
  const orphaned = await checkParents(call).catch(notStarted);
  if (orphaned) return orphaned;
  const claimed = claim && (await checkClaim(call, args, claim).catch(notStarted));
  // The approver of a repeat must not be asked about a call that is over its limit.
  if (claimed && !("repeats" in claimed)) return claimed;
  return inTime(async (signal) => (await checkRateLimit(call)) ?? claimed ?? approvalNeeded(call, args, signal));
}

/** Children outlive a parent that is terminated, and nobody would hear what they went on to do. */
async function checkParents({ task, isGone }: Call): Promise<AttemptResult | undefined> {
  if (!(await Promise.all((task.above ?? []).map(isGone))).includes(true)) return undefined;
  return { type: "outcome", outcome: refusal("the conversation that asked for it has ended."), orphaned: true };
}

async function checkClaim(call: Call, args: Arguments, claim: Claim): Promise<AttemptResult | Outcome | undefined> {
  const verdict = await claim.verdict();
  if (verdict.type === "done") return alreadyDone(call, verdict.holder);
  if (verdict.type === "unsettled") return approvalToRepeat(call, args, verdict.holders);
  // A call that runs elsewhere waits there.
  if (verdict.type === "free" || call.task.mode) return undefined;
  await claim.wait();
  return { type: "wait" };
}

async function answer(call: Call, args: Arguments, claim: Claim | undefined): Promise<AttemptResult> {
  if (call.task.mode === "admit") return admitted(call, args, claim);
  if (call.task.mode === "deliver") return asResult(await lateOutcome(call, call.task.result));
  if (call.task.mode === "fallback") return asResult(await fallBack(call, args));
  if (call.task.mode === "reconcile") return reconcile(call, args);
  const cached = await readCache(call, args);
  if (cached) return asResult({ ...(await deliver(call, cached)), cached: true });
  const result = await run(call, args, claim);
  if (!claim || result.type === "wait") return result;
  await claim.report(result.type === "outcome" ? result.outcome : failure(result.error.kind, result.error.message));
  if (result.type !== "outcome") return result;
  return { ...result, mark: undefined, holds: result.outcome.status === "unknown" ? claim.holds : undefined };
}

async function run(
  call: Call,
  args: Arguments,
  claim: Claim | undefined,
): Promise<Exclude<AttemptResult, { type: "approval" }>> {
  const ran = await runTool(call, args, claim);
  if (ran.type !== "returned") return ran;
  const shaped = await shape(call, ran.value);
  const outcome = "status" in shaped ? shaped : await deliver(call, shaped);
  const isUnguarded = call.task.hook && call.guard;
  if (!("status" in shaped) && mayBeKept(outcome) && !isUnguarded) await writeCache(call, args, shaped);
  const isSettled = outcome.status === "ok" && call.tool.effect === "once";
  return { type: "outcome", outcome, mark: isSettled ? undefined : ran.mark };
}

function admitted(call: Call, args: Arguments, claim: Claim | undefined): AttemptResult {
  const { task, name, tool, spec, stores } = call;
  const childKey = stores.names.areKeyed ? stores.names.of(task.seed, name, args.json)[0] : undefined;
  const takes = claim && spec.runs?.in === "outside" ? { holds: claim.holds, names: claim.names } : undefined;
  const mark = tool.effect === "idempotent" ? markFor(call, args) : undefined;
  return { type: "outcome", outcome: { status: "running", childKey, takes }, mark };
}

/** The user's gates share one time limit. One that throws or hangs refuses the call. */
function gatesOf(call: Call): InTime {
  const limit = call.tool.heartbeatTimeout ?? DEFAULTS.heartbeatTimeout;
  let leftMs = toMs(limit);
  return async (gate) => {
    const startedAt = Date.now();
    try {
      return await new Deadline(call.signal).in(leftMs, () => timedOut(`No answer within ${limit}.`)).run(gate);
    } catch (error) {
      if (call.signal.aborted) return { type: "unfinished", error: { kind: "unavailable", message: causeOf(error) } };
      call.logDetail("warn", "A check threw, so the call is refused", causeOf(error), error);
      return asResult(refusal(causeOf(error)));
    } finally {
      leftMs -= Date.now() - startedAt;
    }
  };
}

function asResult(ended: AttemptResult | Outcome): AttemptResult {
  return "status" in ended ? { type: "outcome", outcome: ended } : ended;
}

function withArguments({ json, mends, note }: Arguments, result: AttemptResult): AttemptResult {
  if (mends.length === 0 || result.type === "approval" || result.type === "wait") return result;
  const mended = { input: json, mends };
  return result.type === "outcome"
    ? { ...result, outcome: { ...(note ? withNote(result.outcome, note) : result.outcome), ...mended } }
    : { ...result, ...mended };
}
