// One attempt at a call, stage by stage. A stage that ends the attempt returns an AttemptResult.

import { causeOf } from "../core/base/text.ts";
import { failure, type Outcome, unknownOutcome, withNote, withWishes } from "../core/journal/outcome.ts";
import { pausedIn } from "../core/wire/paused.ts";
import { readArguments } from "./arguments.ts";
import { readCache, writeCache } from "./cache.ts";
import {
  type Arguments,
  type AttemptResult,
  type Call,
  contextOf,
  endWith,
  notStarted,
  Pause,
  toolDeadline,
} from "./call.ts";
import { Claim } from "./claim.ts";
import { idempotencyKeyOf, sameKeyOf, withUndoneKeys } from "./effect.ts";
import { checkApproval, checkClaim, checkParents, checkRateLimit, checkRules, GateTimer } from "./gates.ts";
import { deliverResult, guardCause, shapeResult } from "./results/shape.ts";
import { toJson } from "./results/to-json.ts";
import { beginEffect, resultOfError, startTool } from "./run.ts";

/** A read that takes longer than this gains little from running inline, and would hold up its conversation. */
const QUICK_MS = 50;

/** What the workflow can ask for in a task's `mode`. A task with no mode is an ordinary call, which is `run`. */
const MODES = { run, admit, deliver, guard, fallback, reconcile, follow: resume, stop: resume };

export async function runPipeline(call: Call): Promise<AttemptResult> {
  const startedAt = performance.now();
  const timer = new GateTimer(call);
  const read = await timer.run((signal) => readArguments(call, signal));
  const args = read.type === "arguments" ? await withUndoneKeys(call, read).catch(notStarted) : read;
  if (args.type !== "arguments") return args;
  if (args.mends.length > 0 && call.attempt === 1) call.logDetail("info", "Mended the arguments", args.mends.join(" "));
  const result = withRepairs(args, withKey(call, args, await MODES[call.task.mode ?? "run"](call, args, timer)));
  // The gates count too, since they would run inline with the tool.
  const isQuick = call.spec.inlineIfQuick && !call.task.mode && performance.now() - startedAt < QUICK_MS;
  return isQuick && result.type === "outcome" ? { ...result, quick: true } : result;
}

/** An ordinary call: pass the gates, look in the cache, run the tool, and tell its claim how that ended. */
async function run(call: Call, args: Arguments, timer: GateTimer): Promise<AttemptResult> {
  // An earlier attempt has started an MCP task, so this one must not.
  const paused = call.spec.policy.mcp && pausedIn(call.lastCheckpoint);
  if (paused) return { type: "outcome", outcome: { status: "running" }, paused };
  if (call.task.resume) return resume(call, args);
  const claim = Claim.of(call, args, "attempt");
  const stopped = await passGates(call, args, { claim, timer });
  if (stopped) return stopped;
  const cached = await readCache(call, args);
  if (cached) return endWith(withLinks(call, { ...(await deliverResult(call, cached)), cached: true }));
  const start = call.spec.runs?.in === "foreign" ? handOver : runTool;
  const result = (await beginEffect(call, args, claim)) ?? (await start(call, args, claim));
  return claim ? claim.settle(result) : result;
}

/** Goes on with an MCP call that has paused. Only sending the call again can have an effect, and so needs a mark. */
async function resume(call: Call, args: Arguments): Promise<AttemptResult> {
  try {
    if (args.mark && !call.task.mode) await call.mark(args.mark);
  } catch (error) {
    return notStarted(error);
  }
  return runTool(call, args, undefined);
}

function withLinks({ links }: Call, outcome: Outcome): Outcome {
  return links && outcome.status === "ok" ? { ...outcome, links } : outcome;
}

async function passGates(
  call: Call,
  args: Arguments,
  { claim, timer }: { claim: Claim | undefined; timer: GateTimer },
): Promise<AttemptResult | undefined> {
  // A retry skips the gates once the effect has begun, since they could refuse the call because of that very effect.
  if (call.hasBegun) return undefined;
  const stopped =
    (await timer.run((signal) => checkRules(call, args, signal))) ??
    (await checkParents(call).catch(notStarted)) ??
    (claim && (await checkClaim(call, args, claim).catch(notStarted)));
  if (stopped && stopped.type !== "approval") return stopped;
  // The approval to repeat an effect comes after the rate limit too: nobody should approve a call that cannot run.
  return timer.run(async (signal) => (await checkRateLimit(call)) ?? stopped ?? checkApproval(call, args, signal));
}

/** Runs the tool's own code, then shapes and caches what it returned. */
function runTool(call: Call, args: Arguments, claim: Claim | undefined): Promise<AttemptResult> {
  const running = startTool(call, args, claim);
  return running.inTime.then(
    async (returned) => {
      if (returned instanceof Pause)
        return { type: "outcome", outcome: { status: "running" }, paused: returned.paused, mark: args.mark };
      const shaped = await shapeResult(call, returned, (whole) => writeCache(call, args, whole));
      const outcome = withWishes(withLinks(call, shaped), call.wishes);
      const isSettled = outcome.status === "ok" && call.tool.effect === "once";
      return { type: "outcome", outcome, mark: isSettled ? undefined : args.mark };
    },
    (error: unknown) => resultOfError(call, error, { running, mark: args.mark, claim }),
  );
}

/** A foreign tool's code is on another worker, so the call's workflow starts it, and reports to the claim. */
function handOver(call: Call, args: Arguments): AttemptResult {
  const handed = {
    input: toJson(args.value).json,
    idempotencyKey: idempotencyKeyOf(call, args),
    runId: call.run.runId,
  };
  return { type: "outcome", outcome: { status: "running" }, handOver: { ...handed, guarded: call.guard && true } };
}

/** Only passes the gates, for a call that runs elsewhere: in the background, in a sub-agent or outside Outlast. */
async function admit(call: Call, args: Arguments, timer: GateTimer): Promise<AttemptResult> {
  const claim = Claim.of(call, args, "workflow");
  const stopped = await passGates(call, args, { claim, timer });
  if (stopped) return stopped;
  const { task, name, tool, spec, stores } = call;
  const childKey = stores.names.areKeyed ? stores.names.of(task.seed, name, args.json)[0] : undefined;
  // A call with a workflow of its own takes its claim there. For any other place, the conversation does.
  const takes =
    claim && spec.runs && spec.runs.in !== "background" && spec.runs.in !== "foreign"
      ? { holds: claim.holds, names: claim.names }
      : undefined;
  const mark = tool.effect === "idempotent" ? args.mark : undefined;
  return { type: "outcome", outcome: { status: "running", childKey, takes }, mark };
}

/** Only shapes the result of a call that ran elsewhere. */
async function deliver(call: Call, args: Arguments): Promise<AttemptResult> {
  return endWith(await shapeResult(call, call.task.result, (shaped) => writeCache(call, args, shaped)));
}

/** Only puts the error of a call that ran elsewhere through the guardrail. */
async function guard(call: Call): Promise<AttemptResult> {
  return endWith({ status: "ok", result: await guardCause(call, String(call.task.result)) });
}

/** Runs the tool's `fallback`, which stands in for the whole answer, so neither `output` nor `toModel` applies. */
async function fallback(call: Call, args: Arguments): Promise<AttemptResult> {
  const { fallback: given } = call.tool;
  const error = call.task.before?.failures.at(-1)?.error ?? "";
  try {
    if (given === undefined) throw new Error("This worker's tool has no fallback.");
    const value = await toolDeadline(call).run((signal) =>
      typeof given === "function" ? given(args.value, { ...contextOf(call, args, signal), error }) : given,
    );
    const { json, attachments } = toJson(value);
    return endWith(withWishes(await deliverResult(call, { forModel: json, attachments }), call.wishes));
  } catch (thrown) {
    call.logDetail("warn", "The fallback threw", causeOf(thrown), thrown);
    return endWith(failure("failed", causeOf(thrown)));
  }
}

/** Asks the tool's `reconcile` what became of a call with an unknown outcome. Only a clear answer settles it. */
async function reconcile(call: Call, args: Arguments): Promise<AttemptResult> {
  const found = await toolDeadline(call)
    .run((signal) => call.tool.reconcile?.(args.value, contextOf(call, args, signal)))
    .catch((thrown: unknown) => call.logDetail("warn", "reconcile threw", causeOf(thrown), thrown));
  if (found?.happened === false) {
    const message = "The call was interrupted. A check afterwards found that it did not take effect.";
    return { type: "outcome", outcome: failure("failed", message), reconciled: true };
  }
  if (found?.happened !== true) return endWith(unknownOutcome("reconcile could not tell."));
  const outcome = found.result === undefined ? { status: "ok" as const } : await shapeResult(call, found.result);
  const note = "The call was interrupted. A check afterwards found that it took effect.";
  return { type: "outcome", outcome: withWishes(withNote(outcome, note), call.wishes), reconciled: true };
}

/** An `idempotent` call has no claim, so its key is what names its effect: for an undo, and for a later repeat. */
function withKey(call: Call, args: Arguments, result: AttemptResult): AttemptResult {
  if (result.type !== "outcome" || call.tool.effect !== "idempotent") return result;
  const { outcome } = result;
  const undo = outcome.undo && { ...outcome.undo, key: idempotencyKeyOf(call, args) };
  return { ...result, outcome: { ...outcome, undo, sameKey: sameKeyOf(call, args) } };
}

/** Records the arguments that the call really had, if they are not the ones that the model proposed. */
function withRepairs({ json: input, mends, note }: Arguments, result: AttemptResult): AttemptResult {
  if (mends.length === 0) return result;
  if (result.type === "retry") return { ...result, input, mends };
  if (result.type !== "outcome") return result;
  return { ...result, outcome: { ...(note ? withNote(result.outcome, note) : result.outcome), input, mends } };
}
