import { runningChildren } from "../children/children.ts";
import type { Conversation } from "../state.ts";
import { openCalls, openRequests } from "../step/open-step.ts";

/** Whether each open call waits for a request, a child or an equal call, which a new run can do as well. */
export function onlyWaits(conversation: Conversation): boolean {
  const waiting = [...openRequests(conversation), ...runningChildren(conversation)].map(({ callId }) => callId);
  const open = openCalls(conversation);
  const leading = open.filter((callId) => !conversation.duplicates.has(callId));
  return leading.length > 0 && leading.every((callId) => waiting.includes(callId));
}
