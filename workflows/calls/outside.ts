import type { EntryOf } from "../../core/journal/entries.ts";
import { failure, type Outcome, unknownOutcome, withNote } from "../../core/journal/outcome.ts";
import type { Decision, Request } from "../../core/journal/request.ts";
import { type Admitted, markOf } from "../../core/wire/activities.ts";
import { contenderOf } from "../../core/wire/claim.ts";
import type { HolderRef } from "../../core/wire/effect.ts";
import { holderFor, noteOnClaim, reportToClaim } from "../claims/notes.ts";
import { awaitDecision, isOurDecision, openRequest } from "../requests/requests.ts";
import type { Conversation, ConversationView } from "../state.ts";
import { requestFor } from "../step/open-step.ts";
import { deliverResult } from "./attempts.ts";
import type { KnownCall } from "./call.ts";
import { noteUnsettled } from "./effects.ts";
import { NOT_STARTED } from "./not-started.ts";
import { prepareCall } from "./task.ts";

/** How long after its request expires the claim still waits for the conversation to report the call's outcome. */
const REPORT_SLACK_MS = 10 * 60_000;

/** A tool with no `run` gets its result from outside, as a request. `admitted` is unset in a run that resumes it. */
export async function awaitOutsideResult(
  conversation: Conversation,
  known: KnownCall,
  admitted?: Admitted,
): Promise<Outcome> {
  const { turn, call, tool } = known;
  const opened = outsideRequestOf(conversation, known);
  const { input = admitted?.input ?? call.input } = opened?.request ?? {};
  const { mends = admitted?.mends, note = admitted?.note, holds = admitted?.takes?.holds } = opened ?? {};
  const report = (holder: HolderRef, outcome: Outcome): Promise<Outcome> =>
    reportToClaim(prepareCall(conversation, known), holder, outcome, input);
  if (admitted && turn.cancelled) return holds ? report(holds, NOT_STARTED) : NOT_STARTED;

  const { request } = opened ?? openRequest(conversation, known, { kind: kindOf(known), input, mends, note, holds });
  const decision = await awaitDecision(conversation, turn, request);
  const outcome =
    decision.verdict === "resolved"
      ? await deliverResult(conversation, known, { input, result: decision.result ?? null })
      : withoutResult(conversation, known, decision);
  const withRepairs = (ended: Outcome): Outcome => ({ ...(note ? withNote(ended, note) : ended), input, mends });
  if (holds) return withRepairs(await report(holds, outcome));
  if (outcome.status === "unknown" || outcome.error?.kind === "bad_result")
    noteUnsettled(turn, markOf(tool.name, input));
  return withRepairs(outcome);
}

/** The request that such a call has opened, in this run or an earlier one. */
export function outsideRequestOf(conversation: ConversationView, known: KnownCall): EntryOf<"request"> | undefined {
  return requestFor(conversation, known.call.id, kindOf(known));
}

function kindOf({ tool: { runs } }: KnownCall): Request["kind"] {
  return (runs?.in === "outside" && runs.request) || "result";
}

/** No activity runs such a call, so the workflow takes its claim. False if another call has it. */
export async function takeOutsideClaim(
  conversation: ConversationView,
  known: KnownCall,
  admitted: Admitted,
): Promise<boolean> {
  if (!admitted.takes) return true;
  const { holds, names } = admitted.takes;
  const prepared = prepareCall(conversation, known);
  const runsForMs = known.tool.requestMs + REPORT_SLACK_MS;
  const holder = holderFor(prepared, holds, admitted.input ?? known.call.input, runsForMs);
  const note = { type: "take", holder, contender: contenderOf(holds, prepared.task()) } as const;
  return (await noteOnClaim({ names, note })) !== undefined;
}

/** Only a person's denial proves that nothing happened. Otherwise whoever was asked may have done the work. */
function withoutResult(conversation: ConversationView, { tool }: KnownCall, decision: Decision): Outcome {
  const { verdict, by, reason } = decision;
  if (verdict === "denied" && !isOurDecision(conversation, decision))
    return failure("failed", `${by} did not do it${reason ? `: ${reason}` : "."}`);
  const cause = verdict === "expired" ? "No result came in time." : (reason ?? "The turn was cancelled.");
  if (tool.effect !== "read") return unknownOutcome(cause);
  return failure(verdict === "expired" ? "timeout" : "cancelled", cause);
}
