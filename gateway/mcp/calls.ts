import { LRUCache } from "lru-cache";

const REMEMBERED = 100_000;
const REMEMBERED_MS = 3_600_000;
/** No client times out this soon, so an equal call that comes sooner was sent beside the first, on purpose. */
const TOGETHER_MS = 5000;

export interface OpenCall {
  /** Names the caller, the session and the JSON-RPC id. Undefined if the client has no session. */
  key: string | undefined;
  startedAt: number;
  messageId?: string;
  abandon(): void;
}

/** What one gateway process knows of its calls to `ask`. Temporal cannot tell whether a result reached its caller. */
export class McpCalls {
  readonly open = new Set<OpenCall>();
  /** The ids of the messages whose calls ended with no result. */
  readonly unanswered = new LRUCache<string, string>({
    maxSize: REMEMBERED,
    sizeCalculation: () => 1,
    ttl: REMEMBERED_MS,
  });

  /** Ends the wait, and not the turn. */
  abandon(key: string | undefined): void {
    for (const call of this.open) if (key !== undefined && call.key === key) call.abandon();
  }

  hasJustSent(messageId: string): boolean {
    return [...this.open].some((call) => call.messageId === messageId && Date.now() - call.startedAt < TOGETHER_MS);
  }
}
