import { randomBytes } from "node:crypto";
import { setTimeout as delay } from "node:timers/promises";
import { resultBy } from "../core/base/abort.ts";
import { isSameActor } from "../core/base/actor.ts";
import { DEFAULTS } from "../core/base/defaults.ts";
import { hashOf } from "../core/base/hash.ts";
import { causeOf } from "../core/base/text.ts";
import { toMs } from "../core/base/time.ts";
import { failure, type Outcome } from "../core/journal/outcome.ts";
import {
  contenderOf,
  type Holder,
  type HolderCall,
  holderOf,
  type Verdict,
  verdictOf,
  withOutcome,
} from "../core/wire/claim.ts";
import type { HolderRef } from "../core/wire/effect.ts";
import { wholeOf, withHolder } from "../core/wire/undo.ts";
import { claimIds, keyClaimIds } from "../temporal/claims.ts";
import type { Arguments, AttemptResult, Call } from "./call.ts";
import { effectNameOf, idempotencyKeyOf, isRepeatable } from "./effect.ts";
import { deliverResult } from "./results/shape.ts";

/** An attempt waits this long for another call's claim. A longer wait is the workflow's, and holds no worker. */
const WAIT_MS = 5000;
/** How long a finished attempt waits for its claim to record the outcome. After that it returns, and keeps trying. */
const REPORT_MS = 10_000;
const FOREIGN_REPORT_MS = 60_000;
const PAUSE_MS = { first: 25, waiting: 400, reporting: 2000 };

/** The claim on a `once` call's effect, as one attempt reads it, takes it and reports to it. */
export class Claim {
  readonly holds: HolderRef;
  /** The claim's workflow ids. */
  readonly names: string[];
  /** For a call that runs elsewhere, the workflow takes the claim, and the attempt only reads it. */
  readonly takenBy: "attempt" | "workflow";
  readonly #call: Call;
  readonly #args: Arguments;
  /** Set from the moment that a take may have reached the claim. */
  #holder: Holder | undefined;

  static of(call: Call, args: Arguments, takenBy: Claim["takenBy"]): Claim | undefined {
    return call.task.claim && new Claim(call, args, takenBy);
  }

  private constructor(call: Call, args: Arguments, takenBy: Claim["takenBy"]) {
    const { task, tool, stores } = call;
    const { effect } = args;
    // Each repeatable call is a separate effect, so its claim only guards against a workflow reset.
    const scope = isRepeatable(call) ? task.seed : task.serves?.conversation;
    this.takenBy = takenBy;
    this.#call = call;
    this.#args = args;
    this.names =
      "key" in effect
        ? keyClaimIds(stores.names, effectNameOf(call), effect.key)
        : claimIds(stores.names, task.claim?.root ?? call.workflowId, scope, effectNameOf(call), effect.input);
    this.holds = {
      claim: this.names[0] as string,
      // A workflow that is reset must recognise its own claim, so its holder id is not random.
      holder:
        takenBy === "workflow"
          ? hashOf(task.seed, this.names[0], task.claim?.repeats)
          : randomBytes(16).toString("hex"),
      message: "key" in effect ? undefined : task.serves?.message,
      servedAt: task.serves?.startedAt,
      keepMs: toMs(tool.keyFor ?? DEFAULTS.tool.keyFor),
      lookUp: { startedAt: new Date().toISOString(), idempotencyKey: idempotencyKeyOf(call, args) },
    };
  }

  async verdict(): Promise<Verdict> {
    const { claims, task } = this.#call;
    const on = (holders: Holder[]): Verdict => verdictOf(holders, contenderOf(this.holds, task), Date.now());
    const verdict = on(await claims.read(this.names));
    // The other verdicts are checked again, by the take or after the wait. This one would go to an approver.
    return verdict.type === "unsettled" ? on(await claims.readLatest(this.names)) : verdict;
  }

  /** Resolves when the call that has the claim has ended, or after a while. */
  async wait(): Promise<void> {
    const end = Date.now() + WAIT_MS;
    for (let pause = PAUSE_MS.first; Date.now() < end; pause = Math.min(pause * 2, PAUSE_MS.waiting)) {
      await delay(pause);
      if (this.#call.signal.aborted || (await this.verdict()).type !== "busy") return;
    }
  }

  /** False if another call was first. If this throws, the effect must not begin. */
  async take(): Promise<boolean> {
    const { task, spec, claims, stores, home } = this.#call;
    const { agent, actor, turn, callId, at, seed, policy, room, token, hook, script, audit, claim } = task;
    const kept = { agent, actor, turn, callId, at, seed, policy, room, token, hook, script, audit, claim };
    const call = { task: { ...kept, input: this.#args.json, home: await home() }, tool: spec } as HolderCall;
    // A foreign tool has yet to wait on its queue, and its workflow has to report for it.
    const waitsMs = spec.runs?.in === "foreign" ? (spec.queueMs ?? 0) + FOREIGN_REPORT_MS : 0;
    this.#holder = holderOf(this.holds, call, waitsMs + spec.timeoutMs + spec.heartbeatMs + this.#call.clockBehindMs);
    const contender = contenderOf(this.holds, task);
    if (await claims.take(this.names, { type: "take", holder: this.#holder, contender }, stores.keyring)) return true;
    this.#holder = undefined;
    return false;
  }

  /** Gives the attempt `ms` more before operators are told that its outcome is unknown. It never rejects. */
  async extend(ms: number): Promise<void> {
    const { spec, claims, clockBehindMs } = this.#call;
    const dueAt = Date.now() + ms + spec.timeoutMs + spec.heartbeatMs + clockBehindMs;
    if (!this.#holder || dueAt <= this.#holder.dueAt) return;
    this.#holder = { ...this.#holder, dueAt };
    await claims.send(this.holds.claim, { type: "report", holder: this.#holder }).catch(() => {});
  }

  /** Reports the attempt's result to the claim. The workflow then needs no mark, and `holds` only if it is unknown. */
  async settle(result: AttemptResult): Promise<AttemptResult> {
    if (result.type === "retry") await this.report(failure(result.error.kind, result.error.message));
    if (result.type !== "outcome") return result;
    if (result.handOver || result.paused) return { ...result, mark: undefined, holds: this.holds };
    const outcome = this.#call.tool.undo ? withHolder(result.outcome, this.holds) : result.outcome;
    await this.report(outcome);
    return { ...result, outcome, mark: undefined, holds: result.outcome.status === "unknown" ? this.holds : undefined };
  }

  /**
   * Tells the claim how the attempt ended, and keeps trying for as long as the worker lives. With `isLate`, or if the
   * attempt may have been given up, the claim passes that on to the conversation.
   */
  async report(outcome: Outcome, isLate = false): Promise<void> {
    if (!this.#holder) return;
    const holder = withOutcome(this.#holder, outcome, "tool");
    const late = isLate || (await this.#call.isLost());
    // A conversation that hears of an unknown outcome first asks `reconcile`, and then tells the claim itself.
    if (holder.status === "unknown" && !late) return;
    if (late && holder.status === "done") this.#call.log("warn", "The call succeeded after it was given up.");
    await resultBy(Date.now() + REPORT_MS, () => this.#keepReporting(holder, late));
  }

  async #keepReporting(holder: Holder, isLate: boolean): Promise<void> {
    const { claims, closing, log } = this.#call;
    for (let tries = 0; !closing.aborted; tries++) {
      try {
        await claims.send(this.holds.claim, { type: "report", holder, late: isLate || tries > 0 || undefined });
        return;
      } catch (error) {
        if (tries === 0) log("warn", `The call's outcome is not recorded yet, and is sent again: ${causeOf(error)}`);
        await delay(Math.min(PAUSE_MS.first * 2 ** tries, PAUSE_MS.reporting), undefined, { ref: false });
      }
    }
  }
}

/**
 * Denies a call whose effect is already done. It gets the first call's result only if the same actor made both, and
 * both came from a hook or both from the model, since only the model's results go through `toModel`.
 */
export async function alreadyDone(
  call: Call,
  {
    actor: id,
    tenant,
    issuer,
    byHook,
    outcome,
    call: first,
  }: Pick<Holder, "call" | "actor" | "tenant" | "issuer" | "byHook" | "outcome">,
): Promise<Outcome> {
  const denied = failure("already_done", "Not run again: this was already done. Do not ask for it again.");
  // A reset has made the conversation forget this very call, so it learns again what to undo and when to wake.
  if (outcome && first?.task.seed === call.task.seed)
    Object.assign(denied, {
      undo: outcome.undo && { ...outcome.undo, result: wholeOf(outcome) },
      wishes: outcome.wishes,
    });
  const isSameCaller =
    isSameActor({ id, tenant, issuer }, call.task.actor) && Boolean(byHook) === Boolean(call.task.hook);
  if (!isSameCaller || outcome?.result === undefined) return denied;
  const { script } = call.task;
  // The model may have made the first call and read a cut result, on which a script must not compute.
  if (script && (outcome.cut || outcome.pageable)) return denied;
  const whole = script && outcome.whole && "json" in outcome.whole ? outcome.whole.json : undefined;
  const { status, result } = await deliverResult(call, { forModel: outcome.result, whole, attachments: [] });
  const note = ["The result is that of the first call.", script && outcome.note].filter(Boolean).join(" ");
  return status === "ok" ? { ...denied, result, note } : denied;
}
