import { failure, type Outcome } from "../../core/journal/outcome.ts";
import { admitCall } from "../calls/attempts.ts";
import type { KnownCall } from "../calls/call.ts";
import { cancelledBeforeStart, NOT_STARTED } from "../calls/not-started.ts";
import { settleUnknown } from "../calls/unknown.ts";
import { type Conversation, specOf } from "../state.ts";
import { requestFor } from "../step/open-step.ts";
import { awaitChild } from "./await-child.ts";
import { detachesAfter, runInBackground, startBackgroundCall } from "./background.ts";
import { childOf, releaseChild } from "./children.ts";

/** Runs a call to an `activityTool` or a `workflowTool`, in a workflow of its own. */
export async function runForeign(conversation: Conversation, known: KnownCall, admitted?: Outcome): Promise<Outcome> {
  const { call, tool } = known;
  // The call's own workflow asks `reconcile`.
  const held = { ...known, tool: { ...tool, reconciles: false } };
  // A new run picks up a call that is already held. Waiting for its child again would close that request.
  if (requestFor(conversation, call.id, "unknown")) return settleUnknown(conversation, held);

  const isStep = tool.runs?.in === "foreign" && tool.runs.type === "activity" && detachesAfter(tool) === undefined;
  const refused = admitted && isStep ? await runInSlot(conversation, known, admitted) : undefined;
  const outcome = refused ?? (await runInBackground(conversation, known, admitted));
  if (outcome.status !== "unknown" || !tool.holds) return outcome;
  return settleUnknown(conversation, held, {
    type: "outcome",
    outcome,
    holds: childOf(conversation, call.id)?.report?.holds,
  });
}

/** A hook's call waits to the end, and for no approval. */
export async function runForeignForHook(conversation: Conversation, known: KnownCall): Promise<Outcome> {
  const admitted = await admitCall(conversation, known);
  if (admitted.type === "approval")
    return failure("not_approved", `Not run: a hook cannot wait for an approval. ${admitted.reason ?? ""}`.trim());
  if (admitted.outcome.status !== "running") return admitted.outcome;
  const { tool, call } = known;
  const runs = tool.runs?.in === "foreign" ? { ...tool.runs, afterMs: undefined } : tool.runs;
  const outcome = await runForeign(conversation, { ...known, tool: { ...tool, runs } }, admitted.outcome);
  releaseChild(conversation.state, call.id, outcome);
  return outcome;
}

/**
 * An activity counts against `limits.parallelCalls` until it ends, and holds off a rollover, as any other does.
 * An outcome means that it did not start. Otherwise its child has reported.
 */
function runInSlot(conversation: Conversation, known: KnownCall, admitted: Outcome): Promise<Outcome | undefined> {
  const run = async (): Promise<Outcome | undefined> => {
    const child = known.turn.cancelled ? NOT_STARTED : await startBackgroundCall(conversation, known, admitted);
    if ("status" in child) return child;
    await awaitChild(conversation, known.turn, child);
    return undefined;
  };
  return conversation.gate.inSlot(specOf(conversation).limits.parallelCalls, run).catch(cancelledBeforeStart);
}
