import { CancellationScope, condition } from "@temporalio/workflow";
import { jsonBytes } from "../../core/base/json.ts";
import { seqOfCallId } from "../../core/base/names.ts";
import { SIZES } from "../../core/base/sizes.ts";
import type { Entry, EntryOf } from "../../core/journal/entries.ts";
import type { Signals } from "../../core/wire/conversation.ts";
import { childOf } from "../children/children.ts";
import { OURSELVES, recordDecision } from "../requests/requests.ts";
import type { Conversation } from "../state.ts";
import { openCalls, openRequests } from "../step/open-step.ts";

/** Records what became of a call that was given up as unknown, unless the journal says the same already. */
export function acceptLateOutcome(conversation: Conversation, late: Partial<Signals["late"]>): void {
  const { state, journal } = conversation;
  const { turn, callId, tool, result = null, error, note, whole, cut, attachments, requestId, decision } = late;
  if (!turn || !callId || !tool || jsonBytes(late) > SIZES.page) return;
  if (late.actorId !== undefined && (late.actorId !== state.actor?.id || late.tenant !== state.actor.tenant)) return;
  const details = { callId, tool, result, error, note, whole, cut, attachments, requestId, decision };
  // The audit needs it all the same. If the model asks for the call again, its claim has the outcome.
  if (requestId && (seqOfCallId(callId) ?? 0) >= journal.head.seq) {
    journal.append(turn, { type: "late_outcome", ...details, attachments: undefined, takenBack: true });
    return;
  }

  const isHeld = (): boolean => openRequests(conversation).some(({ id }) => id === requestId);
  const hasOutcome = (): boolean => !openCalls(conversation).includes(callId) && !childOf(conversation, callId);
  // It has overtaken the call's own outcome, which will most likely say the same.
  if ((error || decision) && !isHeld() && !hasOutcome()) {
    const waiting = CancellationScope.nonCancellable(() => condition(() => isHeld() || hasOutcome()));
    void waiting.then(() => acceptLateOutcome(conversation, late));
    return;
  }

  const isOfCall = (entry: Entry): entry is EntryOf<"late_outcome" | "outcome" | "result"> =>
    ((entry.type === "late_outcome" && !entry.takenBack) || (requestId !== undefined && isKnownOutcome(entry))) &&
    entry.callId === callId;
  const known = journal.context.findLast(isOfCall);
  if (known && !decision && Boolean(known.error) === Boolean(error)) return;
  // The call that its turn holds gets the outcome from its claim.
  if (requestId && (decision || error) && isHeld()) {
    const ours = { requestId, by: OURSELVES, verdict: "settled", happened: error?.kind !== "failed" } as const;
    recordDecision(conversation, decision ?? ours);
  } else journal.append(turn, { type: "late_outcome", ...details });
}

function isKnownOutcome(entry: Entry): entry is EntryOf<"outcome" | "result"> {
  return (entry.type === "outcome" || entry.type === "result") && (entry.status === "ok" || entry.status === "error");
}
