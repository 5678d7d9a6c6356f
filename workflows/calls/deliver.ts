import { CancellationScope } from "@temporalio/workflow";
import type { Json } from "../../core/base/json.ts";
import { failure, type Outcome } from "../../core/journal/outcome.ts";
import type { CallResult } from "../../core/wire/activities.ts";
import type { Conversation } from "../state.ts";
import { attemptCall } from "./attempts.ts";
import type { KnownCall } from "./call.ts";

/** Puts a result that no tool function returned through the end of the pipeline: schema, guardrail, `toModel`, cut. */
export async function deliverResult(
  conversation: Conversation,
  known: KnownCall,
  { input, result }: { input: Json; result: Json },
): Promise<Outcome> {
  // The work is done, so its result is worth having even in a cancelled turn.
  const uncancelled = { ...known, turn: { ...known.turn, cancelled: false } };
  const delivered = await CancellationScope.nonCancellable(() =>
    attemptCall(conversation, uncancelled, { mode: "deliver", approval: { input }, result }),
  );
  return asDelivered(delivered);
}

/** The call has had its effect, so whatever kept its result from passing is a bad result. */
export function asDelivered(delivered: CallResult): Outcome {
  const { outcome } = delivered as Extract<CallResult, { type: "outcome" }>;
  if (!outcome.error || outcome.error.kind === "bad_result") return outcome;
  return failure("bad_result", `The tool ran, but its result could not be read: ${outcome.error.message}`);
}
