import type { Json } from "../core/base/json.ts";
import type { Connection } from "./redis/connection.ts";
import type { RedisServer } from "./redis/server.ts";

/** Carries frames to whoever is listening: in one publisher's order, at most once, with no replay. */
export interface LiveChannel {
  /** Never throws or waits. The frame is dropped while Redis is down or 4 MB behind. */
  publish(workflowId: string, frame: Json): void;
  /** Takes effect once Redis has heard of it, and lasts through outages. Returns the function that ends it. */
  subscribe(workflowId: string, onFrame: (frame: Json) => void): () => void;
  /** Connected right now. After the first `subscribe`, that includes the subscriptions' own connection. */
  readonly up: boolean;
}

const MAX_UNSENT_BYTES = 4 * 1024 ** 2;
/** What a frame in flight costs beside its text. */
const FRAME_BYTES = 256;

type Listener = { onFrame: (frame: Json) => void };

export function redisLiveChannel(redis: RedisServer): LiveChannel {
  const listeners = new Map<string, Set<Listener>>();
  let subscriber: Connection | undefined;
  let unsentBytes = 0;

  async function send(workflowId: string, frame: Json): Promise<void> {
    const channel = redis.key("live", workflowId);
    const text = redis.pack(channel, JSON.stringify(frame));
    const bytes = FRAME_BYTES + Buffer.byteLength(text);
    if (unsentBytes + bytes > MAX_UNSENT_BYTES) return;
    unsentBytes += bytes;
    try {
      await redis.commands.run((client) => client.publish(channel, text));
    } finally {
      unsentBytes -= bytes;
    }
  }

  /** A failure needs no handling: each new connection subscribes to whatever has listeners by then. */
  function sendSubscription(command: "subscribe" | "unsubscribe", channel: string): void {
    subscriber?.run((client) => client[command](channel)).catch(() => {});
  }

  function deliver(channel: string, text: string): void {
    for (const { onFrame } of listeners.get(channel) ?? []) {
      try {
        onFrame(JSON.parse(redis.unpack(channel, text)) as Json);
      } catch {
        // Neither a foreign message nor one listener's bug may break the connection that all listeners share.
      }
    }
  }

  function openSubscriber(): Connection {
    const connection = redis.connect();
    connection.client.on("message", deliver);
    connection.client.on("ready", () => {
      for (const channel of listeners.keys()) sendSubscription("subscribe", channel);
    });
    return connection;
  }

  return {
    get up() {
      return redis.commands.up && (subscriber?.up ?? true);
    },

    publish(workflowId, frame) {
      if (redis.commands.up) send(workflowId, frame).catch(() => {});
    },

    subscribe(workflowId, onFrame) {
      subscriber ??= openSubscriber();
      const channel = redis.key("live", workflowId);
      const listener = { onFrame };
      const group = listeners.get(channel) ?? new Set();
      listeners.set(channel, group.add(listener));
      if (group.size === 1) sendSubscription("subscribe", channel);
      return () => {
        if (!group.delete(listener) || group.size > 0) return;
        listeners.delete(channel);
        sendSubscription("unsubscribe", channel);
      };
    },
  };
}
