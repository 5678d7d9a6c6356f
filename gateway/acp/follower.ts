import type { ContentBlock } from "@agentclientprotocol/sdk";
import type { Conversation } from "../../client/index.ts";
import { Deadline } from "../../core/base/abort.ts";
import { parseCursor } from "../../core/views/events.ts";
import { readJournal } from "../follow.ts";
import { redactEvent } from "../redact.ts";
import { Refusal } from "../refusal.ts";
import type { GatewayEvent } from "../schemas.ts";
import { ANSWERED, ask } from "./ask.ts";
import { type SessionPeer, show } from "./peer.ts";
import { type Own, Translator } from "./translator.ts";

/** Whether the client lacks this event of the journal so far. It is then sent all later ones too. */
export type Lacks = (event: GatewayEvent) => boolean;

/** Shows a client one conversation: first what it lacks of the journal, and then all that happens. */
export class Follower {
  readonly translator: Translator;
  /** Of the last event that has been dealt with. */
  cursor: string | undefined;
  readonly #peer: SessionPeer;
  readonly #lifetime: Deadline;
  /** The requests that have been put to the client, by id. */
  readonly #asked = new Map<string, Deadline>();

  constructor(peer: SessionPeer, own: Own) {
    this.#peer = peer;
    this.#lifetime = new Deadline(peer.closed);
    this.translator = new Translator(own);
  }

  get isStopped(): boolean {
    return this.#lifetime.signal.aborted;
  }

  stop(): void {
    this.#lifetime.abort(new Refusal("conflict", "The session was loaded again meanwhile."));
    this.#lifetime.clear();
  }

  async replay(chat: Conversation, lacks: Lacks): Promise<void> {
    let isShowing = false;
    const take = async (event: GatewayEvent): Promise<void> => {
      isShowing ||= lacks(event);
      const files = isShowing ? await filesOf(chat, event) : [];
      this.#lifetime.signal.throwIfAborted();
      // Notices are news, which the protocol keeps out of a session's history.
      const updates = this.translator.translate(event, files).filter((each) => each.sessionUpdate !== "notice");
      if (isShowing) await show(this.#peer, updates);
    };
    this.cursor = await readJournal(this.#peer.context, chat, { take });
  }

  /** Goes on until the conversation ends. It reads an event only when the client has taken the last. */
  async follow(chat: Conversation, onEvent: () => void): Promise<void> {
    const { signal } = this.#lifetime;
    this.#askOpenRequests(chat);
    for await (const each of chat.events({ after: this.cursor, signal })) {
      const event = await redactEvent(this.#peer.context, chat, each);
      const files = event ? await filesOf(chat, event) : [];
      signal.throwIfAborted();
      if (event) await show(this.#peer, this.translator.translate(event, files));
      this.cursor = each.cursor ?? this.cursor;
      this.#askOpenRequests(chat);
      onEvent();
    }
  }

  #askOpenRequests(chat: Conversation): void {
    const { waiting } = this.translator.calls;
    for (const [id, asked] of this.#asked) {
      if (waiting.has(id)) continue;
      asked.abort(ANSWERED);
      asked.clear();
      this.#asked.delete(id);
    }
    for (const [id, each] of waiting) {
      if (this.#asked.has(id) || this.isStopped) continue;
      const asked = new Deadline(this.#lifetime.signal);
      this.#asked.set(id, asked);
      void ask({ ...each, peer: this.#peer, chat, signal: asked.signal });
    }
  }
}

/** Whether the event at `cursor` comes after the one at `other`. Undefined is the start. */
export function isAfter(cursor: string | undefined, other: string | undefined): boolean {
  const [a, b] = [cursor, other].map((each) => parseCursor(each ?? ""));
  return a !== undefined && (b === undefined || (a.seq - b.seq || a.index - b.index) > 0);
}

/** Images are sent whole. A document, or an image that storage no longer has, is only named. */
async function filesOf(chat: Conversation, event: GatewayEvent): Promise<ContentBlock[]> {
  if (!("attachments" in event && event.attachments)) return [];
  const blocks = event.attachments.map(async ({ name, mediaType: mimeType, bytes }, index): Promise<ContentBlock> => {
    const file = mimeType.startsWith("image/") ? await chat.attachment(event.cursor, index) : undefined;
    if (file) return { type: "image", mimeType, data: Buffer.from(file.data).toString("base64") };
    return { type: "resource_link", name, mimeType, size: bytes, uri: `attachment:${encodeURIComponent(name)}` };
  });
  return Promise.all(blocks);
}
