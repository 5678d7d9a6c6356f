import type { ConversationEvent, Request } from "outlast";
import type { Conversation } from "outlast/client";
import type { Random } from "./random.ts";

export type Followers = ReturnType<typeof startFollowers>;

interface FollowerOptions {
  random: Random;
  /** Hears of each request from the first follower. */
  onRequest(request: Request): void;
  /** The gateway's events, for a third follower. */
  stream?: ((signal: AbortSignal) => AsyncIterable<ConversationEvent>) | undefined;
}

/** Two followers from the start of a conversation, one on each client. */
export function startFollowers([chat, elsewhere]: Conversation[], { random, onRequest, stream }: FollowerOptions) {
  const stop = new AbortController();
  const { signal } = stop;
  const steady: ConversationEvent[] = [];
  const fitful: ConversationEvent[] = [];
  const streamed: ConversationEvent[] = [];

  async function follow(): Promise<void> {
    for await (const event of chat!.events({ signal })) {
      steady.push(event);
      if (event.type === "request_opened") onRequest(event.request);
    }
  }

  /** Hangs up every few events, and comes back with its cursor. */
  async function followInBursts(): Promise<void> {
    for (let hungUp = true; hungUp; ) {
      hungUp = false;
      for await (const event of elsewhere!.events({ after: fitful.findLast(({ cursor }) => cursor)?.cursor, signal })) {
        fitful.push(event);
        hungUp = event.cursor !== undefined && random.chance(0.1);
        if (hungUp) break;
      }
    }
  }

  async function followStream(): Promise<void> {
    for await (const event of stream?.(signal) ?? []) streamed.push(event);
  }

  const unlessStopped = (error: unknown) => (signal.aborted ? undefined : Promise.reject(error));
  const done = Promise.all([follow(), followInBursts(), followStream()].map((each) => each.catch(unlessStopped)));
  return {
    seen: stream ? [steady, fitful, streamed] : [steady, fitful],
    /** Resolves when the conversation has ended, or after `stop`. */
    done,
    stop() {
      stop.abort();
      return done;
    },
  };
}
