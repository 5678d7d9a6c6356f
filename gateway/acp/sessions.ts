import { randomBytes } from "node:crypto";
import { LRUCache } from "lru-cache";
import { hashOf } from "../../core/base/hash.ts";
import { checked } from "../route.ts";
import { conversationId } from "../schemas.ts";
import type { Lacks } from "./follower.ts";
import type { Peer } from "./peer.ts";
import { Session } from "./session.ts";

const REMEMBERED = 1000;
/** The share of a user's streams that one connection's idle sessions may hold. */
const IDLE_SHARE = 1 / 4;

/** One connection's sessions. The connection counts as a stream, and so does each that it follows beyond the first. */
export class Sessions {
  readonly #peer: Peer;
  readonly #all = new LRUCache<string, Session>({
    maxSize: REMEMBERED,
    sizeCalculation: () => 1,
    dispose: (session) => session.pause(),
  });
  /** One for each session that is followed. */
  readonly #releases: (() => void)[] = [];

  constructor(peer: Peer) {
    this.#peer = peer;
    peer.closed.addEventListener("abort", () => this.#all.clear());
  }

  /** Nothing is stored before the first prompt, so the id itself shows any gateway that it was made for this caller. */
  create(): string {
    const sessionId = this.#idFrom(randomBytes(12).toString("hex"));
    this.#add(sessionId, () => true);
    return sessionId;
  }

  get(sessionId: string): Session {
    return this.#all.get(sessionId) ?? this.#add(checked(conversationId, sessionId, "sessionId"));
  }

  #add(sessionId: string, missed?: Lacks): Session {
    const wasCreated = sessionId === this.#idFrom(sessionId.split("-")[0] ?? "");
    const session = new Session({ ...this.#peer, sessionId }, { take: () => this.#takePlace(), wasCreated }, missed);
    this.#all.set(sessionId, session);
    return session;
  }

  #idFrom(random: string): string {
    const { agent, context } = this.#peer;
    return `${random}-${hashOf(context.caller.prefix, agent, random).slice(0, 8)}`;
  }

  #takePlace(): () => void {
    const { limiter, caller, options } = this.#peer.context;
    const idle = [...this.#all.values()].filter(({ isIdle }) => isIdle);
    for (const session of idle.slice(Math.floor(options.limits.streamsPerUser * IDLE_SHARE))) session.pause();
    this.#releases.push(this.#releases.length > 0 ? limiter.openStream(caller) : () => {});
    return () => this.#releases.pop()?.();
  }
}
