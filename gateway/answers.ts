import { type Conversation, ConversationError, type Request } from "../client/index.ts";
import { checkAnswer, giveAnswer, ownedByCaller } from "./auth/policy.ts";
import type { RouteContext } from "./route.ts";
import type { RequestAnswer } from "./schemas.ts";

const REASON_LENGTH = 2000;

/**
 * Gives the answers that a client's messages hold for the requests that are open, and returns those requests' ids.
 * A client sends all its messages each time, so the rest is not read. Nothing is answered unless all are allowed.
 */
export async function answerFromMessages(
  context: RouteContext,
  chat: Conversation,
  answerTo: (request: Request) => RequestAnswer | undefined,
  replyId?: string,
): Promise<string[]> {
  const open = await chat.requests().catch(unless("not_found"));
  const due = (open ?? []).flatMap((request) => {
    const answer = answerTo(request);
    return answer ? [{ request, answer: { ...answer, reason: answer.reason?.slice(0, REASON_LENGTH) } }] : [];
  });
  for (const { request, answer } of due) await checkAnswer(context, ownedByCaller(context, chat, request), answer);
  // Another tab, or the same request sent twice, may be first. The stream then shows the answer that counts.
  for (const each of due) await giveAnswer(context, chat, { ...each, replyId }).catch(unless("already_answered"));
  return due.map(({ request }) => request.id);
}

export function unless(code: ConversationError["code"]): (error: unknown) => undefined {
  return (error) => {
    if (!(error instanceof ConversationError && error.code === code)) throw error;
  };
}
