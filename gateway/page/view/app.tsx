import type { ComponentChildren } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { Conversations, Inbox } from "../../http/schemas.ts";
import { usePolled } from "../hooks/use-polled.ts";
import { linkTo, useRoute } from "../hooks/use-route.ts";
import type { Session } from "../net/session.ts";
import { Chat } from "./conversation/chat.tsx";
import { Icon } from "./icon.tsx";
import { Requests } from "./request/requests.tsx";
import { listOf, Sidebar, type Summary } from "./sidebar.tsx";

const POLL_MS = { list: 60_000, requests: 60_000, requestsInView: 3000 };
const REQUESTS_PAGE = 100;

export function App({ session, onSignOut }: { session: Session; onSignOut(): void }): ComponentChildren {
  const { api, me, agents } = session;
  const route = useRoute(agents);
  const current = route.view === "chat" ? route : undefined;
  const drawer = useRef<HTMLDialogElement>(null);
  const [hasDrawer, setHasDrawer] = useState(false);
  const [seen, setSeen] = useState<readonly Summary[]>([]);
  const list = usePolled<Conversations>(api, "/conversations", { everyMs: POLL_MS.list, version: route });
  const mayAnswerRequests = me.isApprover || me.isOperator;
  const [limit, setLimit] = useState(REQUESTS_PAGE);
  const inbox = usePolled<Inbox>(api, mayAnswerRequests || !current ? `/requests?limit=${limit}` : undefined, {
    everyMs: current ? POLL_MS.requests : POLL_MS.requestsInView,
    version: undefined,
  });
  useEffect(() => {
    if (hasDrawer) drawer.current?.showModal();
  }, [hasDrawer]);

  const sidebar = {
    session,
    current,
    list: { ...list, value: listOf(list.value?.conversations, seen, current) },
    waiting: mayAnswerRequests ? (inbox.value?.requests.length ?? 0) : undefined,
    moreWaiting: inbox.value?.cursor !== undefined,
    onSignOut,
  };
  const menu = (
    <button type="button" class="icon-button" aria-label="Conversations" onClick={() => setHasDrawer(true)}>
      <Icon name="menu" />
    </button>
  );
  const onSummary = (summary: Summary): void =>
    setSeen((all) => [summary, ...all.filter((each) => linkTo(each) !== linkTo(summary))]);
  const closeOnLeaving = ({ target }: MouseEvent): void => {
    if (target === drawer.current || (target as Element).closest("a")) drawer.current?.close();
  };

  return (
    <div class="app">
      {current && (
        <button
          type="button"
          class="button skip"
          onClick={() => document.querySelector<HTMLElement>(".composer textarea")?.focus()}
        >
          Skip to the message box
        </button>
      )}
      <Sidebar {...sidebar} />
      {hasDrawer && (
        // biome-ignore lint/a11y/useKeyWithClickEvents: Escape closes a dialog, and Enter on a link is a click.
        <dialog
          ref={drawer}
          class="drawer"
          aria-label="Conversations"
          onClick={closeOnLeaving}
          onClose={() => setHasDrawer(false)}
        >
          <Sidebar {...sidebar} onClose={() => drawer.current?.close()} />
        </dialog>
      )}
      {current ? (
        <Chat key={linkTo(current)} session={session} address={current} menu={menu} onSummary={onSummary} />
      ) : (
        <Requests api={api} inbox={inbox} menu={menu} onMore={() => setLimit(limit + REQUESTS_PAGE)} />
      )}
    </div>
  );
}
