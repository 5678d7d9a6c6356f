import { useMemo, useRef } from "preact/hooks";
import { TITLE_LENGTH } from "../../../core/wire/conversation.ts";
import { type Address, type Api, pathOf } from "../net/api.ts";
import { messageAfter, type Thread } from "../state/thread.ts";
import type { Decide } from "../view/request/parts.tsx";
import { linkTo } from "./use-route.ts";

/** What a turn's buttons do. Each id that a caller makes up is an idempotency key, so it may try again with it. */
export interface TurnActions {
  decide: Decide;
  retry(messageId: string): Promise<unknown>;
  /** Answers a message again, with `text` in place of its own words if that is given. */
  regenerate(body: { replaces: string; messageId: string; text?: string }): Promise<unknown>;
  /** Opens the new conversation `id`, which is a copy of this one up to the end of that turn. */
  fork(turn: string, id: string): Promise<unknown>;
}

interface Latest {
  thread: Thread;
  title: string | undefined;
  /** The user has set the agent going. */
  onBegun(): void;
}

const FORK_MARK = " (fork)";

/** The result keeps its identity, so that turns which have not changed are not drawn again. */
export function useTurnActions(api: Api, address: Address, given: Latest): TurnActions {
  const latest = useRef(given);
  latest.current = given;
  const path = pathOf(address);
  return useMemo(() => {
    const begin = (route: string, body: object): Promise<unknown> =>
      api.post(`${path}/${route}`, body).then(() => latest.current.onBegun());
    return {
      decide: (request, answer) => api.post(`${path}/requests/${encodeURIComponent(request.id)}`, answer),
      retry: (messageId) => begin("retry", { messageId }),
      regenerate: (body) => begin("regenerate", body),
      async fork(turn, id) {
        const { thread, title } = latest.current;
        const marked = title && title.slice(0, TITLE_LENGTH - FORK_MARK.length) + FORK_MARK;
        await api.post(`${path}/fork`, { id, before: messageAfter(thread, turn), title: marked || undefined });
        location.hash = linkTo({ agent: address.agent, id });
      },
    };
  }, [api, path]);
}
