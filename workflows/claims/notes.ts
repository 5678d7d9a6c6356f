import { CancellationScope, workflowInfo } from "@temporalio/workflow";
import type { Json } from "../../core/base/json.ts";
import { BY_OUTLAST } from "../../core/base/names.ts";
import type { Outcome } from "../../core/journal/outcome.ts";
import { type ClaimTask, isHandedBack } from "../../core/wire/activities.ts";
import { type Holder, type HolderCall, hasEnded, holderOf, withOutcome } from "../../core/wire/claim.ts";
import type { HolderRef } from "../../core/wire/effect.ts";
import { withHolder } from "../../core/wire/undo.ts";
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
  ended: Outcome,
  input: Json,
): Promise<Outcome> {
  const outcome = prepared.tool.undo ? withHolder(ended, holds) : ended;
  const holder = withOutcome(holderFor(prepared, holds, input), outcome, "conversation");
  const recorded = await noteOnClaim({ names: [holds.claim], note: { type: "report", holder } });
  if (!recorded?.outcome || !hasEnded(recorded) || recorded.source === "conversation") return outcome;
  const { input: repaired, mends, failures, attempts, wishes } = outcome;
  return {
    input: repaired,
    mends,
    failures,
    attempts,
    ...(wishes && { wishes }),
    ...(outcome.undo ? withHolder(recorded.outcome, holds) : recorded.outcome),
  };
}

/** Lets other calls have the effect that this holder had. */
export async function releaseClaim(
  { claim, holder }: Pick<HolderRef, "claim" | "holder">,
  reason: string,
): Promise<void> {
  await noteOnClaim({ names: [claim], note: { type: "release", holders: [holder], by: BY_OUTLAST, reason } });
}

export async function noteOnClaim(task: ClaimTask): Promise<Holder | undefined> {
  const { note } = task;
  const summary =
    note.type === "release"
      ? "frees a claim"
      : summaryOf(note.holder.call?.tool.name, note.type === "take" ? "takes its claim" : `is ${note.holder.status}`);
  for (;;) {
    const result = await CancellationScope.nonCancellable(() =>
      offerActivity("outlast.claim", task, { ...UNTIL_DONE, summary }),
    );
    if (!isHandedBack(result)) return result.holder;
  }
}
