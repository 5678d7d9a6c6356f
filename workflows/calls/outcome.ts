import type { Call, InScript } from "../../core/journal/entries.ts";
import type { Outcome } from "../../core/journal/outcome.ts";
import { releaseChild } from "../children/children.ts";
import type { Conversation, Turn } from "../state.ts";
import { toolOfCall } from "../step/open-step.ts";
import { applyWishes } from "../wakeups.ts";
import { noteStatus } from "./effects.ts";

/** Writes how a call of the open step has ended. */
export function recordOutcome(
  conversation: Conversation,
  { turn, call }: { turn: Turn; call: Call & InScript },
  ended: Outcome,
): void {
  const { id: callId, tool, parentCallId } = call;
  const outcome = applyWishes(conversation, { turn: turn.id, call }, ended);
  conversation.journal.append(turn.id, { type: "outcome", callId, tool, parentCallId, ...outcome });
  releaseChild(conversation.state, callId, outcome);
  if ((toolOfCall(conversation, call)?.effect ?? "read") !== "read") noteStatus(turn, tool, outcome.status);
}
