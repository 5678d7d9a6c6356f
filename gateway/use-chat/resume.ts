// Which replies a page may lack when it resumes. Its request does not say what it has.
import { type Conversation, ConversationError } from "../../client/index.ts";
import { jsonBytes } from "../../core/base/json.ts";
import { type Exchange, messagesOf } from "../../core/views/ui-messages.ts";
import { MESSAGES_SHARE } from "../follow.ts";
import type { RouteContext } from "../route.ts";
import { Journal } from "./journal.ts";
import { type Following, hasOutcome } from "./stream.ts";

/** Every reply since the user last wrote to an idle conversation, queued messages' too. Undefined if there is none. */
export async function resumption(context: RouteContext, chat: Conversation): Promise<Following | undefined> {
  // Read first, so that a message which starts meanwhile is in the journal.
  const queued = await chat.queued().catch((error: unknown) => {
    if (error instanceof ConversationError && error.code === "not_found") return [];
    throw error;
  });
  const journal = await Journal.read(context, chat);
  const isRunning = ({ turn }: Exchange): boolean => turn === journal.thread.running;
  // The turn may have ended since the page loaded its messages or lost its connection.
  const shown = newest(context, journal.exchanges).filter((each) => isRunning(each) || hasOutcome(each));
  const first = shown.findLastIndex(({ said, turn, messageId: id }) => said && turn === id && !journal.waited.has(id));
  const earlier = shown.slice(Math.max(0, first));
  const waiting = queued.map(({ messageId }) => messageId).filter((id) => !journal.messageIds.has(id));
  const current = journal.exchanges.findLast(isRunning);
  const messageId = current?.messageId ?? waiting.shift() ?? earlier.at(-1)?.messageId;
  if (messageId === undefined) return undefined;
  return { journal, messageId, earlier: earlier.filter((each) => each.messageId !== messageId), queued: waiting };
}

/** The exchanges that a page loads. The last is given however large it is. */
export function newest({ options }: RouteContext, exchanges: readonly Exchange[]): Exchange[] {
  let bytes = 0;
  const tooOld = exchanges.findLastIndex((exchange, index) => {
    bytes += jsonBytes(messagesOf(exchange));
    return bytes > options.limits.bodyBytes * MESSAGES_SHARE && index < exchanges.length - 1;
  });
  return exchanges.slice(tooOld + 1);
}
