import { randomUUID } from "node:crypto";
import type { Conversation } from "../client/index.ts";
import type { GatewayRequest } from "./schemas.ts";

/**
 * The page at the other end of one stream. The next stream counts as another page, since it may come from another tab,
 * or from this one after a reload that has lost the result of a call that it ran.
 */
export class BrowserPage {
  readonly #id = randomUUID();
  readonly #chat: Conversation;

  constructor(chat: Conversation) {
    this.#chat = chat;
  }

  /** Whether the page may be told to run these calls. If so, no other page is told to run those that are `once`. */
  async take(requests: readonly GatewayRequest[]): Promise<boolean> {
    for (const { id, once } of requests) if (once && !(await this.#chat.take(id, this.#id))) return false;
    return true;
  }
}
