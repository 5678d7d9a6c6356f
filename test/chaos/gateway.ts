import { setTimeout as delay } from "node:timers/promises";
import { EventSourceParserStream } from "eventsource-parser/stream";
import type { ConversationEvent } from "outlast";
import type { RegenerateOptions, SendOptions } from "outlast/client";
import { hashOf } from "../../core/base/hash.ts";
import type { Arena } from "./arena.ts";

/** What a user does in a conversation, whether through a client or through the gateway. */
export interface Chat {
  send(text: string, options: SendOptions): Promise<unknown>;
  regenerate(options: RegenerateOptions): Promise<unknown>;
  turn(messageId: string): { answer(): Promise<{ text: string }>; cancel(): Promise<void>; undo(): Promise<unknown> };
}

/** Who everyone is at a gateway with no `auth`, and what it puts before their conversations' ids. */
export const LOCAL = { actor: { id: "local" }, prefix: `web-${hashOf("loopback", "local")}-` };

/** A conversation as a browser has it. It asks again after a lost connection or a 503, and after nothing else. */
export function gatewayChat({ services, signal }: Arena, { agent, id }: { agent: string; id: string }) {
  const base = `${services.networks["users to the gateway"]!.url}/agents/${agent}/conversations/${id}`;

  async function request(path: string, body?: object) {
    const post = body && {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify(body),
    };
    for (; ; await delay(300, undefined, { signal })) {
      const reply = await fetch(base + path, post)
        .then(async (response) => ({ status: response.status, text: await response.text() }))
        .catch(() => undefined);
      if (!reply || reply.status === 503) continue;
      if (reply.status >= 400) throw new Error(`The gateway answered ${id}${path} with ${reply.status}: ${reply.text}`);
      return JSON.parse(reply.text);
    }
  }

  const turn = (messageId: string) => ({
    cancel: () => request("/cancel", { messageId }),
    async undo() {
      while (!(await request("/undo", { messageId })).done);
    },
    async answer() {
      for (;;) {
        const { ended, error, text } = await request(`/messages/${messageId}`);
        if (error) throw Object.assign(new Error(error.message), { name: "TurnError", reason: error.reason });
        if (ended) return { text };
      }
    },
  });

  /** Follows the conversation to its end, and comes back with its cursor whenever the stream is cut. */
  async function* events(signal: AbortSignal): AsyncGenerator<ConversationEvent> {
    for (let cursor: string | undefined; ; await delay(300, undefined, { signal })) {
      for await (const { id, event, data } of framesOf(`${base}/events${cursor ? `?after=${cursor}` : ""}`, signal)) {
        cursor = id ?? cursor;
        const parsed = JSON.parse(data);
        if (event !== "end") yield parsed;
        else if (parsed.code === "ended") return;
        else if (parsed.code !== "unavailable") throw new Error(`The gateway's stream of ${base} ended with ${data}`);
      }
    }
  }

  return {
    send(text: string, { attachments, ...options }: SendOptions) {
      const files = attachments?.map(({ data, mediaType, name }) => ({
        data: Buffer.from(data).toString("base64"),
        mediaType,
        name,
      }));
      return request("/messages", { text, attachments: files, ...options });
    },
    regenerate: (options: RegenerateOptions) => request("/regenerate", options),
    turn,
    events,
  };
}

/** Ends when the stream does, however that comes about. */
async function* framesOf(url: string, signal: AbortSignal) {
  try {
    const { body } = await fetch(url, { signal });
    yield* body!.pipeThrough(new TextDecoderStream()).pipeThrough(new EventSourceParserStream());
  } catch {
    signal.throwIfAborted();
  }
}
