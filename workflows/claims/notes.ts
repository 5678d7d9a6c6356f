import { CancellationScope, workflowInfo } from "@temporalio/workflow";
import type { Json } from "../../core/base/json.ts";
import type { Outcome } from "../../core/journal/outcome.ts";
import { type ClaimTask, isHandedBack } from "../../core/wire/activities.ts";
import { type Holder, type HolderCall, hasEnded, holderOf, withOutcome } from "../../core/wire/claim.ts";
import type { HolderRef } from "../../core/wire/effect.ts";
import { offerActivity } from "../activities.ts";
import type { PreparedCall } from "../calls/task.ts";
import { summaryOf } from "../operator/summaries.ts";

/** It needs only Temporal, and giving up would leave an unknown outcome where nobody sees it. */
const UNTIL_DONE = {
  graceMs: 30_000,
  startToCloseTimeout: "1m",
  retry: { initialInterval: "200ms", maximumInterval: "10s" },
} as const;

/** Builds a call's entry in its claim, for when the workflow writes it because no activity of the call can. */
export function holderFor(prepared: PreparedCall, holds: HolderRef, input: Json, runsForMs = 0): Holder {
  const task = prepared.task();
  const home = { ...task.home, workflowId: task.home?.workflowId ?? workflowInfo().workflowId, message: "" };
  return holderOf(holds, { task: { ...task, input, home }, tool: prepared.tool } as HolderCall, runsForMs);
}

/** Reports the call's outcome to its claim. If the tool or an operator has reported one first, that one is returned. */
export async function reportToClaim(
  prepared: PreparedCall,
  holds: HolderRef,
  outcome: Outcome,
  input: Json,
): Promise<Outcome> {
  const holder = withOutcome(holderFor(prepared, holds, input), outcome, "conversation");
  const recorded = await noteOnClaim({ names: [holds.claim], note: { type: "report", holder } });
  if (!recorded?.outcome || !hasEnded(recorded) || recorded.source === "conversation") return outcome;
  const { input: repaired, mends, failures, attempts } = outcome;
  return { input: repaired, mends, failures, attempts, ...recorded.outcome };
}

export async function noteOnClaim(task: ClaimTask): Promise<Holder | undefined> {
  const { type, holder } = task.note;
  const summary = summaryOf(holder.call?.tool.name, type === "take" ? "takes its claim" : `is ${holder.status}`);
  for (;;) {
    const result = await CancellationScope.nonCancellable(() =>
      offerActivity("outlast.claim", task, { ...UNTIL_DONE, summary }),
    );
    if (!isHandedBack(result)) return result.holder;
  }
}
