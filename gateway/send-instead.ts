// A chat's user may write a message instead of answering. A cancel would undo the turn's effects, so the turn goes on.
import type { Conversation, SendOptions, Turn } from "../client/index.ts";
import { answerFromMessages, unless } from "./answers.ts";
import { BrowserPage } from "./browser-page.ts";
import type { RouteContext } from "./route.ts";
import type { GatewayRequest } from "./schemas.ts";

const REASON = "The user wrote a message instead.";

export interface Instead extends Pick<SendOptions, "attachments" | "replaces"> {
  text: string;
  messageId: string;
  /** The approvals and browser calls that were open when the message came. */
  requests: readonly GatewayRequest[];
}

/** Sends a message, and closes the requests that it would wait behind. It removes those from `open`. */
export async function sendInstead(
  context: RouteContext,
  { chat, open }: { chat: Conversation; open: Map<string, GatewayRequest> },
  { text, requests, ...options }: Instead,
): Promise<Turn> {
  if (requests.length === 0) return chat.send(text, options);
  const queued = await chat.queued();
  // A message that is posted again may be older than the requests.
  if (queued.some(({ messageId }) => messageId === options.messageId)) return chat.send(text, options);
  // It joins the turn, so that the model reads it before it tries anything else, unless it would pass another message.
  const sent = await chat.send(text, { ...options, whenBusy: queued.length === 0 ? "steer" : "queue" });
  const page = new BrowserPage(chat);
  const notRun = new Set<string>();
  for (const request of requests) {
    // A denial says that nothing was done. Of browser calls, that is sure only of a `once` call that no page has taken.
    if (request.kind !== "browser" || (request.once && (await page.take([request])))) notRun.add(request.id);
    else await chat.abandon(request.id, REASON).catch(unless("already_answered"));
  }
  await answerFromMessages(context, chat, ({ id }) =>
    notRun.has(id) ? { verdict: "denied", reason: REASON } : undefined,
  );
  for (const { id } of requests) open.delete(id);
  return sent;
}
