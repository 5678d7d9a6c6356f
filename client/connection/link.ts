import { setMaxListeners } from "node:events";
import { Deadline, untilAborted } from "../../core/base/abort.ts";
import { ConversationError, UnavailableError } from "../../core/base/errors.ts";
import type { Queries } from "../../core/wire/conversation.ts";
import { isNotFound } from "../../temporal/grpc.ts";
import { queryCommitted } from "../../temporal/query.ts";
import type { Feed } from "../follow/feed.ts";
import { NeverRanError, neverRan, noConversation } from "./failures.ts";
import { retrying, rpc } from "./rpc.ts";
import type { Session } from "./session.ts";
import { Watcher } from "./watcher.ts";

/** Names a conversation, and not one of its runs. */
export interface Address {
  session: Session;
  workflowId: string;
}

export async function withLink<T>(address: Address, use: (link: Link) => Promise<T>): Promise<T> {
  const link = Link.acquire(address);
  try {
    return await use(link);
  } finally {
    link.release();
  }
}

/** A conversation's history poll, feed, and queues of queries and updates, which all of a client's callers share. */
export class Link implements Address {
  readonly session: Session;
  readonly workflowId: string;
  feed: Feed | undefined;
  readonly #lifetime: Deadline;
  readonly #unsent = new Map<string, Promise<unknown>>();
  #queries: Promise<unknown> = Promise.resolve();
  #updates: Promise<unknown> = Promise.resolve();
  #outage: UnavailableError | undefined;
  #watcher: Watcher | undefined;
  #users = 0;

  static acquire({ session, workflowId }: Address): Link {
    const shared = session.links.get(workflowId);
    const link = shared && !shared.#watcher?.closed ? shared : new Link(session, workflowId);
    session.links.set(workflowId, link);
    link.#users += 1;
    return link;
  }

  private constructor(session: Session, workflowId: string) {
    this.session = session;
    this.workflowId = workflowId;
    this.#lifetime = new Deadline(session.closing);
    setMaxListeners(0, this.#lifetime.signal);
  }

  release(): void {
    this.#users -= 1;
    if (this.#users > 0) return;
    this.retire();
    this.#lifetime.abort(new Error("Nobody is waiting."));
    this.#lifetime.clear();
  }

  /** Gives later callers a new link, since a link that has seen the workflow close would miss the run of a retry. */
  retire(): void {
    if (this.session.links.get(this.workflowId) === this) this.session.links.delete(this.workflowId);
  }

  get watcher(): Watcher {
    this.#watcher ??= new Watcher(this, { signal: this.#lifetime.signal, isFollowed: () => this.feed !== undefined });
    return this.#watcher;
  }

  /** Asks the newest run, or the given one, through any outage. */
  query<Name extends keyof Queries>(
    name: Name,
    input: Parameters<Queries[Name]>[0],
    { signal, runId }: { signal: AbortSignal; runId?: string },
  ): Promise<ReturnType<Queries[Name]>> {
    const answer = retrying(signal, () => untilAborted(signal, this.#enqueue(name, input, runId)));
    return answer.catch((error: unknown) => {
      throw isNotFound(error) ? noConversation(this.workflowId) : error;
    }) as Promise<ReturnType<Queries[Name]>>;
  }

  /**
   * Updates go one at a time, so they arrive in the order they were made, and never meet Temporal's limit of ten.
   * When one meets an outage, those behind it fail unsent: each would wait as long again, and might overtake it.
   */
  inOrder<T>(update: () => Promise<T>): Promise<T> {
    const earlier = this.#outage;
    const done = this.#updates.then(() => (this.#outage === earlier ? update() : Promise.reject(this.#outage)));
    this.#updates = done.catch((error: unknown) => {
      const cause = error instanceof ConversationError ? error.cause : error;
      if (cause instanceof UnavailableError) this.#outage = cause;
    });
    return done;
  }

  /** Queries go one at a time, as Temporal buffers only one. Equal queries share an answer only while none is sent. */
  #enqueue(name: string, input: object, runId: string | undefined): Promise<unknown> {
    const key = JSON.stringify([name, input, runId]);
    const waiting = this.#unsent.get(key);
    if (waiting) return waiting;
    const answer = this.#queries.then(() => {
      this.#unsent.delete(key);
      const { session, workflowId } = this;
      const send = <T>(request: () => Promise<T>): Promise<T> => rpc(session, this.#lifetime.signal, request);
      return queryCommitted(session.temporal, { workflowId, runId, name, input, send }).catch((error: unknown) => {
        throw neverRan(error) ? new NeverRanError(workflowId) : error;
      });
    });
    this.#unsent.set(key, answer);
    this.#queries = answer.catch(() => {});
    return answer;
  }
}
