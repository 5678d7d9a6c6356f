import { LRUCache } from "lru-cache";
import { Deadline, timedOut, untilAborted } from "../../../core/base/abort.ts";
import { isToken, TOKEN_RULE } from "../../../core/base/actor.ts";
import { ConfigError, RetryableError } from "../../../core/base/errors.ts";
import { hashOf, hashText } from "../../../core/base/hash.ts";
import { causeOf } from "../../../core/base/text.ts";
import type { Credentials } from "../../../core/define/mcp.ts";
import type { Actor } from "../../../core/define/tool.ts";
import type { Grants } from "../../../stores/oauth/grants.ts";

const REMEMBERED = { max: 10_000, ttl: 5 * 60_000 };
const ASK_MS = 30_000;

/** Whom a request is made for. */
export interface Caller {
  actor: Actor;
  /** Set if the conversation has a token. */
  openToken?: (() => string) | undefined;
  /** Set on a worker that has keys. */
  openGrants?: (() => Promise<{ grants: Grants; taskQueue: string }>) | undefined;
}

/** Where one server's bearer tokens come from. They stay in this process's memory. */
export class BearerTokens {
  readonly #server: string;
  readonly #credentials: Credentials | undefined;
  readonly #refused = new LRUCache<string, true>(REMEMBERED);
  readonly #supplied = new LRUCache<string, Promise<string | undefined>>(REMEMBERED);

  constructor(server: string, credentials: Credentials | undefined) {
    this.#server = server;
    this.#credentials = credentials;
  }

  /** The tokens to try, in order. Asking for the next says that the server has refused the last. */
  async *for({ actor, openToken }: Caller, signal: AbortSignal): AsyncGenerator<string> {
    const own = openToken?.();
    if (own && !(this.#credentials && this.#refused.has(hashText(own)))) {
      yield own;
      this.#refused.set(hashText(own), true);
    }
    const key = hashOf(actor);
    for (let tries = this.#supplied.has(key) ? 2 : 1; tries > 0; tries--) {
      // Calls that run together share one answer, since a refresh token may work only once.
      const asked = this.#supplied.get(key) ?? this.#ask(actor, key);
      const token = await untilAborted(signal, asked);
      if (!token) return;
      yield token;
      if (this.#supplied.get(key) === asked) this.#supplied.delete(key);
    }
  }

  /** The error message for when `for` has no more tokens. */
  whyNone({ openToken }: Caller): string {
    const problem = openToken ? "refused the actor's token, which may have expired" : "needs the actor's token";
    const fix = this.#credentials
      ? "`credentials` gave none that it accepts."
      : "Send a message with actor.token, or give the config a `credentials` function.";
    return `It ${problem}. ${fix}`;
  }

  #ask(actor: Actor, key: string): Promise<string | undefined> {
    const asked = new Deadline()
      .in(ASK_MS, () => timedOut(`No answer within ${ASK_MS / 1000} s.`))
      .run((signal) => this.#credentials?.(actor, this.#server, { signal }))
      .then((token) => {
        if (token === undefined || token === null || isToken(token)) return token ?? undefined;
        throw new ConfigError(`It must return undefined, or ${TOKEN_RULE}.`);
      })
      .catch((error: unknown) => {
        throw new RetryableError(`\`credentials\` failed: ${causeOf(error)}`);
      });
    const forget = (): unknown => this.#supplied.get(key) === asked && this.#supplied.delete(key);
    this.#supplied.set(key, asked);
    asked.then((token) => token ?? forget(), forget);
    return asked;
  }
}
