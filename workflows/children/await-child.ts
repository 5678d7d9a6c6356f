import { CancellationScope, condition } from "@temporalio/workflow";
import type { Request } from "../../core/journal/request.ts";
import { requestSummary, summaryOf } from "../operator/summaries.ts";
import { closeUnanswered, expiryOf } from "../requests/requests.ts";
import type { Child, Conversation, Turn } from "../state.ts";
import { openRequests } from "../step/open-step.ts";
import { cancelChild } from "./children.ts";

/**
 * Waits, holding no worker, for a child's report or until `detachAt`. Meanwhile it passes a cancel down, and closes
 * the requests that came up from the child when their time is over.
 */
export async function awaitChild(
  conversation: Conversation,
  turn: Turn,
  child: Child,
  detachAt = Infinity,
): Promise<void> {
  const asked = (): Request[] => openRequests(conversation).filter(({ callId }) => callId === child.callId);
  const isOver = (request: Request): boolean =>
    Boolean(child.report || child.cancelled) ||
    conversation.state.closing === "ended" ||
    Date.now() >= expiryOf(conversation, request);
  const mustCancel = (): boolean => turn.cancelled === true && !child.cancelled && !child.report;

  for (;;) {
    if (mustCancel()) cancelChild(conversation, child);
    for (const request of asked().filter(isOver))
      closeUnanswered(conversation, request, Boolean(child.report || child.cancelled));
    const leaveAt = child.cancelled ? Infinity : detachAt;
    if (child.report || Date.now() >= leaveAt) return;

    const known = asked();
    const hasNews = (): boolean =>
      child.report !== undefined ||
      mustCancel() ||
      asked().some((request) => !known.includes(request) || isOver(request));
    const wakeAt = Math.min(leaveAt, ...known.map((request) => expiryOf(conversation, request)));
    const summary = known[0] ? requestSummary(known[0]) : summaryOf(`waits for ${child.tool}`);
    await CancellationScope.nonCancellable<unknown>(() =>
      wakeAt === Infinity ? condition(hasNews) : condition(hasNews, Math.max(1, wakeAt - Date.now()), { summary }),
    );
  }
}
