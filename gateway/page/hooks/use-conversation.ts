import { useEffect, useMemo, useState } from "preact/hooks";
import type { Transcript, TurnResult } from "../../http/schemas.ts";
import type { GatewayEvent } from "../../schemas.ts";
import { type Address, pathOf } from "../net/api.ts";
import { Follower, type Following } from "../net/follower.ts";
import type { Outgoing } from "../net/outbox.ts";
import type { Session } from "../net/session.ts";
import { hasMessage, type Thread } from "../state/thread.ts";
import { questionOf } from "../view/request/request-form.tsx";
import { failureOf } from "../view/turn/turn-footer.tsx";
import { useKeptThread } from "./use-kept-thread.ts";

export interface ConversationState extends Following {
  outgoing: Outgoing[];
  loadEarlier(): Promise<void>;
  /** For a screen reader. It gets whole answers and requests, and never the stream. */
  announcements: { key: string; text: string }[];
}

/** Renders at most once a frame, however fast events come. */
export function useConversation(
  { api, outbox, storage }: Session,
  address: Address & { isNew: boolean },
): ConversationState {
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
        // An edit may have taken it out of the thread again within these events.
        const hasCome = newEvents.some((event) => "messageId" in event && event.messageId === messageId);
        if (hasCome || hasMessage(thread, messageId)) outbox.remove(messageId);
        else if (isGone && state === "accepted") outbox.refuse(messageId, "The conversation is no longer there.");
      }
      if (!isDue) requestAnimationFrame(draw);
      isDue = true;
    };
    const onLoaded = (queued: Transcript["queued"], thread: Thread): void => {
      outbox.adopt(address, queued);
      for (const { messageId, state } of outbox.of(address)) {
        const isShown = hasMessage(thread, messageId) || queued.some((each) => each.messageId === messageId);
        if (state === "accepted" && !isShown) forgetIfAnswered(messageId).catch(() => {});
      }
    };
    // Its turn may have been replaced, or may lie before those that are loaded, so no event will tell of it.
    const forgetIfAnswered = async (messageId: string): Promise<void> => {
      const turn = await api.get<TurnResult>(`${pathOf(address)}/messages/${encodeURIComponent(messageId)}?wait=1`);
      if (turn.ended && turn.error?.reason !== "terminated") outbox.remove(messageId);
    };
    const follower = new Follower(api, address, { onChange, onLoaded });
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

  const { follower, announcements } = live;
  const thread = useKeptThread(storage, pathOf(address), follower.state);
  return {
    ...follower.state,
    thread,
    outgoing: outbox.of(address),
    announcements,
    loadEarlier: () => follower.loadEarlier(),
  };
}

function announcementOf(event: GatewayEvent, { turns }: Thread): ConversationState["announcements"] {
  if (event.type === "request_opened") {
    return [{ key: event.cursor, text: `${questionOf(event.request)}: ${event.request.tool}` }];
  }
  if (event.type === "model_queued" || (event.type === "model_retrying" && event.attempt === 1))
    return [{ key: event.cursor, text: "Waiting for the model" }];
  if (event.type !== "turn_ended") return [];
  const turn = turns.findLast(({ id }) => id === event.turn);
  if (turn?.isWithdrawn && event.error?.reason === "cancelled") return [{ key: event.cursor, text: "Withdrawn" }];
  const reply = turn?.parts.findLast((part) => part.kind === "reply");
  const text = event.error ? failureOf(event.error.reason) : (reply?.text ?? "").replace(/\*\*|`+|^#+ |-{3,}|\|/gm, "");
  return [{ key: event.cursor, text }];
}
