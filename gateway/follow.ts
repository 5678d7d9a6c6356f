// How a chat protocol reads a conversation: first its journal so far, and then what follows.
import { type Conversation, ConversationError, type ConversationEvent, type Turn } from "../client/index.ts";
import { Deadline } from "../core/base/abort.ts";
import { redactEvent } from "./redact.ts";
import { Refusal } from "./refusal.ts";
import type { RouteContext } from "./route.ts";
import type { GatewayEvent } from "./schemas.ts";

const PAGE = 250;

/** The share of the body limit that a client's messages may fill, since it sends them back with another turn's. */
export const MESSAGES_SHARE = 1 / 4;

/** Gives `take` each event that the caller may see, and returns the cursor to follow from. `all` is `transcript`'s. */
export async function readJournal(
  context: RouteContext,
  chat: Conversation,
  { take, all }: { take: (event: GatewayEvent) => unknown; all?: boolean },
): Promise<string | undefined> {
  for (let after: string | undefined; ; ) {
    const page = await chat.transcript({ after, limit: PAGE, all }).catch((error: unknown) => {
      if (after === undefined && error instanceof ConversationError && error.code === "not_found") return [];
      throw error;
    });
    for (const each of page) {
      const event = await redactEvent(context, chat, each);
      if (event) await take(event);
    }
    after = page.at(-1)?.cursor ?? after;
    if (page.length < PAGE) return after;
  }
}

/** A message that is refused after its send has resolved leaves no event, so only its answer can end the stream. */
export async function* eventsUnlessRefused(
  chat: Conversation,
  sent: Turn | undefined,
  { after, signal }: { after: string | undefined; signal: AbortSignal },
): AsyncGenerator<ConversationEvent, void> {
  const lifetime = new Deadline(signal);
  sent?.answer({ signal: lifetime.signal }).catch((error: unknown) => {
    if (error instanceof ConversationError) lifetime.abort(error);
  });
  try {
    yield* chat.events({ after, signal: lifetime.signal });
  } finally {
    lifetime.abort(new Refusal("ended", "The run has ended."));
    lifetime.clear();
  }
}
