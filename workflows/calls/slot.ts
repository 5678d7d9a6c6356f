import { condition, isCancellation } from "@temporalio/workflow";
import { failure, type Outcome } from "../../core/journal/outcome.ts";
import { type Conversation, specOf } from "../state.ts";

/** Runs `work` in one of the turn's parallel slots. No rollover happens while a slot is held. */
export async function inSlot<T>(conversation: Conversation, work: () => Promise<T>): Promise<T> {
  const isFree = (): boolean =>
    !conversation.frozen && conversation.calling < specOf(conversation).limits.parallelCalls;
  while (!isFree()) await condition(isFree);
  conversation.calling += 1;
  try {
    return await work();
  } finally {
    conversation.calling -= 1;
  }
}

export const NOT_STARTED = failure("cancelled", "It was cancelled before it began. The call changed nothing.");

/** For what `inSlot` throws. */
export function cancelledBeforeStart(error: unknown): Outcome {
  if (!isCancellation(error)) throw error;
  return NOT_STARTED;
}
