import { runningChildren } from "./children.ts";
import type { Conversation } from "./state.ts";
import { openCalls, openRequests } from "./step.ts";

/** Whether each open call waits for a request or a child, which a new run can do as well. */
export function onlyWaits(conversation: Conversation): boolean {
  const waiting = [...openRequests(conversation), ...runningChildren(conversation)].map(({ callId }) => callId);
  const open = openCalls(conversation);
  return open.length > 0 && open.every((callId) => waiting.includes(callId));
}
