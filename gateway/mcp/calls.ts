import { LRUCache } from "lru-cache";

const REMEMBERED = 100_000;
/** A model repeats a call soon. The same words after this long are a new message. */
export const REPEAT_MS = 10 * 60_000;

export interface OpenCall {
  /** Names the caller, the session and the JSON-RPC id. Undefined if the client has no session. */
  key: string | undefined;
  messageId?: string;
  abandon(): void;
}

/** What one gateway process knows of its calls to `ask`. Temporal cannot tell whether a result reached its caller. */
export class McpCalls {
  readonly open = new Set<OpenCall>();
  /** The ids of the messages whose calls ended with no result, or with `working`. */
  readonly unanswered = new LRUCache<string, string>({
    maxSize: REMEMBERED,
    sizeCalculation: () => 1,
    ttl: REPEAT_MS,
  });

  /** Ends the wait, and not the turn. */
  abandon(key: string | undefined): void {
    for (const call of this.open) if (key !== undefined && call.key === key) call.abandon();
  }

  /** A client that gives up cancels its call or hangs up. So an equal call beside one that waits is another's. */
  isAwaited(messageId: string): boolean {
    return [...this.open].some((call) => call.messageId === messageId);
  }
}
