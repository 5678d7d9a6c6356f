import { Deadline, timedOut } from "../core/base/abort.ts";
import { actorFields, actorKey } from "../core/base/actor.ts";
import { DEFAULTS } from "../core/base/defaults.ts";
import { hashOf } from "../core/base/hash.ts";
import { causeOf } from "../core/base/text.ts";
import { toMs } from "../core/base/time.ts";
import { failure, refusal, unknownOutcome } from "../core/journal/outcome.ts";
import { markOf } from "../core/wire/activities.ts";
import { type Holder, isRunning, withOutcome } from "../core/wire/claim.ts";
import { type Arguments, type AttemptResult, type Call, contextOf, endWith } from "./call.ts";
import { alreadyDone, type Claim } from "./claim.ts";
import { isRepeatable } from "./effect.ts";
import { inheritedDeed } from "./inherited.ts";

type Approval = Extract<AttemptResult, { type: "approval" }>;
/** What a gate returns: the result that ends the attempt, or undefined to let the call through. */
type Stop = Promise<AttemptResult | undefined>;

/** The one time limit that the user's code in all of an attempt's gates shares. A throw or a hang refuses the call. */
export class GateTimer {
  readonly #call: Call;
  #usedMs = 0;

  constructor(call: Call) {
    this.#call = call;
  }

  async run<T>(gate: (signal: AbortSignal) => Promise<T>): Promise<T | AttemptResult> {
    const { tool, signal, logDetail } = this.#call;
    const limit = tool.heartbeatTimeout ?? DEFAULTS.heartbeatTimeout;
    const deadline = new Deadline(signal).in(toMs(limit) - this.#usedMs, () => timedOut(`No answer within ${limit}.`));
    const startedAt = Date.now();
    try {
      return await deadline.run(gate);
    } catch (error) {
      if (signal.aborted) return { type: "retry", error: { kind: "unavailable", message: causeOf(error) } };
      logDetail("warn", "A check threw, so the call is refused", causeOf(error), error);
      return endWith(refusal(causeOf(error)));
    } finally {
      this.#usedMs += Date.now() - startedAt;
    }
  }
}

export async function checkRules(call: Call, args: Arguments, signal: AbortSignal): Stop {
  const verdict: unknown = await call.tool.check?.(args.value, contextOf(call, args, signal));
  if (verdict === undefined || verdict === null || verdict === true) return undefined;
  return endWith(refusal((typeof verdict === "string" && verdict.trim()) || "a business rule does not allow it."));
}

/** A child workflow outlives a terminated parent. It must start no effect then, since nobody would hear of it. */
export async function checkParents({ task, isGone }: Call): Stop {
  if (!(await Promise.all((task.above ?? []).map((id) => isGone(id)))).includes(true)) return undefined;
  return { type: "outcome", outcome: refusal("the conversation that asked for it has ended."), orphaned: true };
}

/** Stops a call whose effect another call has had, may have had, or has under way. */
export async function checkClaim(call: Call, args: Arguments, claim: Claim): Stop {
  const verdict = await claim.verdict();
  if (verdict.type === "done") return endWith(await alreadyDone(call, verdict.holder));
  if (verdict.type === "unsettled") return approvalToRepeat(call, args, verdict.holders);
  if (verdict.type === "free") return checkInherited(call, args);
  await reportAbandoned(call, claim);
  // A call that runs elsewhere waits for a busy claim there.
  if (claim.takenBy === "workflow") return undefined;
  await claim.wait();
  return { type: "wait" };
}

/** A paused call holds its claim for days. If its run was reset or terminated, its outcome is unknown from now on. */
async function reportAbandoned({ claims, isGone }: Call, { names }: Claim): Promise<void> {
  for (const name of names) {
    for (const holder of await claims.read([name])) {
      const { status, pausedIn } = holder;
      if (status !== "running" || !pausedIn || !(await isGone(pausedIn.workflowId, pausedIn.runId))) continue;
      const outcome = unknownOutcome("Its conversation was reset or terminated before the call had ended.");
      await claims.send(name, { type: "report", holder: withOutcome(holder, outcome, "conversation") });
    }
  }
}

/** Stops a call in a fork whose effect the fork's source has had, or may have had. */
async function checkInherited(call: Call, args: Arguments): Stop {
  const deed = isRepeatable(call) ? undefined : await inheritedDeed(call, args);
  if (!deed) return undefined;
  const first = { ...actorFields(call.task.actor), outcome: { status: "ok", result: deed.result } } as const;
  if (deed.status === "done") return endWith(await alreadyDone(call, first));
  const reason = "The same call may have taken effect in the conversation that this one was forked from.";
  return call.task.approved ? undefined : { ...approvalOf(args), reason };
}

export async function checkRateLimit({ tool, name, spec, task, stores }: Call): Stop {
  if (!tool.rateLimit) return undefined;
  const { calls, per, scope } = tool.rateLimit;
  const key = hashOf(spec.policy.mcp ?? name, calls, per, scope === "actor" ? actorKey(task.actor) : null);
  // The seed stays the same through retries and an approval, so one call takes one slot.
  const decision = await stores.rateLimiter.take({ key, id: task.seed, calls, perMs: toMs(per) });
  if (decision.allowed) return undefined;
  const seconds = Math.ceil(decision.retryAfterMs / 1000);
  const message = `Not run: ${name} allows ${calls} calls in ${per}. The next is free in ${seconds} s.`;
  return endWith(failure("rate_limited", message));
}

/** An approval covers only the unsettled calls that its request named, so one that came later ends the call. */
function approvalToRepeat({ task }: Call, args: Arguments, holders: readonly Holder[]): AttemptResult {
  const runs = holders.every((holder) => isRunning(holder, Date.now()));
  const reason = `The same call was made earlier, and ${runs ? "is still running" : "may have taken effect"}.`;
  if (!task.approved) return { ...approvalOf(args), reason, repeats: holders.map(({ id }) => id) };
  return endWith(failure("not_approved", `Not run: ${reason} Repeating it needs an approval of its own.`));
}

function approvalOf({ json, mends, note }: Arguments): Approval {
  return { type: "approval", input: json, ...(mends.length > 0 && { mends, note }) };
}

export async function checkApproval(call: Call, args: Arguments, signal: AbortSignal): Stop {
  const { name, task } = call;
  if (task.approved) return undefined;
  const approval = approvalOf(args);
  const marks = task.unsettled && [markOf(name, args.json), markOf(name, task.input)];
  if (marks?.some((mark) => task.unsettled?.includes(mark))) {
    return { ...approval, reason: "The same call was made earlier in this turn, and may have taken effect." };
  }
  return (await asksForApproval(call, args, signal)) ? approval : undefined;
}

/** Where the recorded policy and this worker's differ, the stricter wins. */
async function asksForApproval(call: Call, args: Arguments, signal: AbortSignal): Promise<boolean> {
  const { needsApproval } = call.tool;
  const recorded = call.task.policy.approval;
  if (typeof needsApproval !== "function") return needsApproval === true || recorded !== undefined;
  if (recorded === "always") return true;
  // Only a plain no waives the approval, so a function that forgets to return cannot.
  return (await needsApproval(args.value, contextOf(call, args, signal))) !== false;
}
