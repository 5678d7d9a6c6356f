import { actorKey } from "../core/base/actor.ts";
import { hashOf } from "../core/base/hash.ts";
import { toMs } from "../core/base/time.ts";
import { failure, type Outcome, refusal } from "../core/journal/outcome.ts";
import { type CallResult, markOf } from "../core/wire/activities.ts";
import { type Holder, isRunning } from "../core/wire/claim.ts";
import { type Arguments, type Call, contextOf } from "./call.ts";
import { idempotencyKeyOf } from "./effect.ts";

type Approval = Extract<CallResult, { type: "approval" }>;

export async function checkRules(call: Call, args: Arguments, signal: AbortSignal): Promise<Outcome | undefined> {
  const verdict: unknown = await call.tool.check?.(args.value, contextOf(call, idempotencyKeyOf(call, args), signal));
  if (verdict === undefined || verdict === null || verdict === true) return undefined;
  return refusal((typeof verdict === "string" && verdict.trim()) || "a business rule does not allow it.");
}

export async function checkRateLimit({ tool, name, spec, task, stores }: Call): Promise<Outcome | undefined> {
  if (!tool.rateLimit) return undefined;
  const { calls, per, scope } = tool.rateLimit;
  const key = hashOf(spec.policy.mcp ?? name, calls, per, scope === "actor" ? actorKey(task.actor) : null);
  // The seed stays the same through retries and an approval, so one call takes one slot.
  const decision = await stores.rateLimiter.take({ key, id: task.seed, calls, perMs: toMs(per) });
  if (decision.allowed) return undefined;
  const seconds = Math.ceil(decision.retryAfterMs / 1000);
  return failure("rate_limited", `Not run: ${name} allows ${calls} calls in ${per}. The next is free in ${seconds} s.`);
}

/** An approval covers only the unsettled calls that its request named, so one that came later ends the call. */
export function approvalToRepeat({ task }: Call, args: Arguments, holders: readonly Holder[]): Approval | Outcome {
  const runs = holders.every((holder) => isRunning(holder, Date.now()));
  const reason = `The same call was made earlier, and ${runs ? "is still running" : "may have taken effect"}.`;
  if (task.approved) return failure("not_approved", `Not run: ${reason} Repeating it needs an approval of its own.`);
  return { ...approvalOf(args), reason, repeats: holders.map(({ id }) => id) };
}

function approvalOf({ json, mends, note }: Arguments): Approval {
  return { type: "approval", input: json, ...(mends.length > 0 && { mends, note }) };
}

export async function approvalNeeded(call: Call, args: Arguments, signal: AbortSignal): Promise<Approval | undefined> {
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
  return (await needsApproval(args.value, contextOf(call, idempotencyKeyOf(call, args), signal))) !== false;
}
