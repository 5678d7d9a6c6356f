import { failure, type Outcome, unknownOutcome } from "../core/outcome.ts";
import type { Decision } from "../core/request.ts";
import { markOf } from "../core/work.ts";
import type { KnownCall } from "./call.ts";
import { deliverResult } from "./deliver.ts";
import { awaitDecision, OURSELVES, openRequest, requestFor } from "./requests.ts";
import { NOT_STARTED } from "./slot.ts";
import type { Conversation } from "./state.ts";

/** A tool with no `run` gets its result from outside, as a request. `admitted` is unset in a run that resumes it. */
export async function awaitOutsideResult(
  conversation: Conversation,
  known: KnownCall,
  admitted?: Outcome,
): Promise<Outcome> {
  const { turn, call, tool } = known;
  if (admitted && turn.cancelled) return NOT_STARTED;
  const { request, mends } =
    requestFor(conversation, call.id, "result") ??
    openRequest(conversation, known, { kind: "result", input: admitted?.input ?? call.input, mends: admitted?.mends });
  const { input } = request;
  const decision = await awaitDecision(conversation, turn, request);
  const outcome =
    decision.verdict === "resolved"
      ? await deliverResult(conversation, known, { input, result: decision.result ?? null })
      : withoutResult(known, decision);
  if (outcome.status === "unknown" || outcome.error?.kind === "bad_result")
    turn.unsettled.push(markOf(tool.name, input));
  return { ...outcome, input, mends };
}

/** Whoever was asked may have done the work and failed to say so. */
function withoutResult({ tool }: KnownCall, { verdict, by, reason }: Decision): Outcome {
  if (verdict === "denied" && by !== OURSELVES)
    return failure("failed", `${by} did not do it${reason ? `: ${reason}` : "."}`);
  const cause = verdict === "expired" ? "No result came in time." : (reason ?? "The turn was cancelled.");
  if (tool.effect !== "read") return unknownOutcome(cause);
  return failure(verdict === "expired" ? "timeout" : "cancelled", cause);
}
