import type { Conversation, DurableEvent } from "../../client/index.ts";
import { type Exchange, Exchanges } from "../../core/views/ui-messages.ts";
import { Thread } from "../ag-ui/thread.ts";
import { readJournal } from "../follow.ts";
import type { RouteContext } from "../route.ts";
import type { GatewayEvent } from "../schemas.ts";

/** What one request knows of its conversation. All of it comes from the journal, and none from the browser. */
export class Journal {
  readonly chat: Conversation;
  readonly thread = new Thread(undefined, []);
  /** Those of replaced messages too. */
  readonly messageIds = new Set<string>();
  /** Those that had to wait for an earlier turn. */
  readonly waited = new Set<string>();
  /** Where the reading has got to. */
  cursor: string | undefined;
  readonly #exchanges = new Exchanges();
  #lastEnd = "";

  static async read(context: RouteContext, chat: Conversation): Promise<Journal> {
    const journal = new Journal(chat);
    journal.cursor = await readJournal(context, chat, { take: (event) => journal.take(event), all: true });
    return journal;
  }

  private constructor(chat: Conversation) {
    this.chat = chat;
  }

  get exchanges(): readonly Exchange[] {
    return this.#exchanges.list;
  }

  take(event: GatewayEvent): void {
    if (event.type === "turn_started" || event.type === "turn_steered") this.messageIds.add(event.messageId);
    if (event.type === "turn_started" && (event.sentAt ?? event.at) < this.#lastEnd) this.waited.add(event.messageId);
    if (event.type === "turn_ended") this.#lastEnd = event.at;
    if ("cursor" in event) this.cursor = event.cursor;
    this.thread.take(event);
    // Redacting keeps every field that `Exchanges` reads, and it ignores live events.
    this.#exchanges.take(event as DurableEvent);
  }

  /** A message's exchange, and those of the messages that joined its turn later. */
  from(messageId: string): Exchange[] {
    const index = this.exchanges.findLastIndex((exchange) => exchange.messageId === messageId);
    return index < 0 ? [] : this.exchanges.slice(index).filter(({ turn }) => turn === this.exchanges[index]?.turn);
  }
}
