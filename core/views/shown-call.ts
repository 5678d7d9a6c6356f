import type { Request } from "../journal/request.ts";

/** The id of the call under which a chat client shows a request. A sub-agent's call is in no message, so it gets its own. */
export function shownCallIdOf({ id, callId, agent }: Pick<Request, "id" | "callId" | "agent">): string {
  return agent === undefined ? callId : id;
}
