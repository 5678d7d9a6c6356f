import { useEffect, useMemo, useState } from "preact/hooks";
import type { GatewayEvent } from "../../schemas.ts";
import { type Address, pathOf } from "../net/api.ts";
import { Follower, type Following } from "../net/follower.ts";
import type { Outgoing } from "../net/outbox.ts";
import type { Session } from "../net/session.ts";
import { hasMessage, type Thread } from "../state/thread.ts";
import { questionOf } from "../view/request-form.tsx";
import { failureOf } from "../view/turn-footer.tsx";

export interface ConversationState extends Following {
  outgoing: Outgoing[];
  /** For a screen reader. It gets whole answers and requests, and never the stream. */
  announcements: { key: string; text: string }[];
}

/** Renders at most once a frame, however fast events come. */
export function useConversation({ api, outbox }: Session, address: Address & { isNew: boolean }): ConversationState {
  const [, setFrame] = useState(0);
  const live = useMemo(() => {
    let isDue = false;
    const draw = (time: number): void => {
      isDue = false;
      setFrame(time);
    };
    const onChange = (newEvents: readonly GatewayEvent[]): void => {
      const { thread } = follower.state;
      const said = newEvents.flatMap((event) => announcementOf(event, thread));
      if (said.length > 0) live.announcements = [...live.announcements, ...said].slice(-3);
      const { isGone } = follower;
      for (const { messageId, state } of outbox.of(address)) {
        if (hasMessage(thread, messageId)) outbox.remove(messageId);
        else if (isGone && state === "accepted") outbox.refuse(messageId, "The conversation is no longer there.");
      }
      if (!isDue) requestAnimationFrame(draw);
      isDue = true;
    };
    const follower = new Follower(api, address, { onChange, onQueued: (queued) => outbox.adopt(address, queued) });
    return { follower, announcements: [] as ConversationState["announcements"] };
  }, []);

  useEffect(() => {
    const lifetime = new AbortController();
    const onChange = (): void => {
      if (outbox.of(address).some(({ state }) => state === "accepted")) live.follower.noteSent();
      setFrame(performance.now());
    };
    outbox.addEventListener("change", onChange, { signal: lifetime.signal });
    // A message that seemed unsent may have arrived and run before it was withdrawn, and the page must then show that.
    const onWithdrawn = (event: Event): void => {
      if ((event as CustomEvent).detail === pathOf(address)) live.follower.noteSent();
    };
    outbox.addEventListener("withdrawn", onWithdrawn, { signal: lifetime.signal });
    void live.follower.run(lifetime.signal);
    return () => lifetime.abort();
  }, []);

  return { ...live.follower.state, outgoing: outbox.of(address), announcements: live.announcements };
}

function announcementOf(event: GatewayEvent, { turns }: Thread): ConversationState["announcements"] {
  if (event.type === "request_opened") {
    return [{ key: event.cursor, text: `${questionOf(event.request)}: ${event.request.tool}` }];
  }
  if (event.type === "model_retrying" && event.attempt === 1)
    return [{ key: event.cursor, text: "Waiting for the model" }];
  if (event.type !== "turn_ended") return [];
  const reply = turns.findLast(({ id }) => id === event.turn)?.parts.findLast((part) => part.kind === "reply");
  const text = event.error ? failureOf(event.error.reason) : (reply?.text ?? "").replace(/\*\*|`+|^#+ |-{3,}|\|/gm, "");
  return [{ key: event.cursor, text }];
}
