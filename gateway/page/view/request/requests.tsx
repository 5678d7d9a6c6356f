import type { ComponentChildren } from "preact";
import { useContext, useEffect, useRef, useState } from "preact/hooks";
import type { Inbox, KnownDecision } from "../../../http/schemas.ts";
import type { Polled } from "../../hooks/use-polled.ts";
import { type Api, apiErrorOf } from "../../net/api.ts";
import { backoffMs, pause } from "../../net/pause.ts";
import { CurrentConversation, CurrentSession } from "../context.ts";
import { isTouch } from "../conversation/composer.tsx";
import { Arguments, Exact } from "../exact.tsx";
import { Icon } from "../icon.tsx";
import { type Badge, badgeOfDecision, DecisionLine } from "./decision.tsx";
import type { Decide } from "./parts.tsx";
import { RequestForm } from "./request-form.tsx";

type Item = Inbox["requests"][number];

const INCOMPLETE = "Some conversations cannot be read, so requests may be missing. The gateway's log names them.";

const WAITING: Badge = ["Waiting", "pause", "wary"];
const GONE: Badge = ["No longer open", "ban", "quiet"];

/** A decision may be recorded a moment after its request has left the list. */
const LOOKS = 3;

const keyOf = ({ workflowId, request }: Item): string => `${workflowId} ${request.id}`;

/**
 * The requests in other people's conversations that an approver or operator may answer. While it is in view, a card
 * keeps its place and new ones go last, so that no button comes to stand where another was about to be pressed.
 */
export function Requests(props: {
  api: Api;
  inbox: Polled<Inbox>;
  menu: ComponentChildren;
  onMore(): void;
}): ComponentChildren {
  const { api, inbox, menu, onMore } = props;
  const shown = useRef(new Map<string, Item>()).current;
  const open = new Set(inbox.value?.requests.map(keyOf));
  for (const item of inbox.value?.requests ?? []) shown.set(keyOf(item), item);
  useEffect(() => {
    document.title = "Requests";
  }, []);

  return (
    <main>
      <header class="top">
        {menu}
        <h1>Requests</h1>
      </header>
      <div class="scroller">
        <div class="column turns" onPointerLeave={releaseHeights}>
          {[...shown].map(([key, item]) => (
            <Card key={key} api={api} item={item} isOpen={open.has(key)} />
          ))}
          {inbox.value && shown.size === 0 && !inbox.value.cursor && (
            <div class="welcome">
              <h2>Nothing waits for you</h2>
              <p>Calls that need your decision appear here.</p>
            </div>
          )}
          {inbox.value?.cursor && (
            <button type="button" class="button" onClick={onMore}>
              Show more
            </button>
          )}
          <p class="problem" role="status">
            {inbox.problem ?? (inbox.value?.incomplete && INCOMPLETE)}
          </p>
        </div>
      </div>
    </main>
  );
}

/** A card that shrank by itself would move the buttons below it, perhaps just as one is pressed. */
function holdHeight(card: HTMLElement | null): void {
  if (card?.matches(":has(~ .call .request)") && (isTouch() || card.parentElement?.matches(":hover")))
    card.style.minHeight = `${card.offsetHeight}px`;
}

function releaseHeights({ currentTarget, pointerType }: PointerEvent): void {
  // A finger leaves after each tap, before its click.
  if (pointerType !== "mouse") return;
  for (const card of (currentTarget as Element).querySelectorAll<HTMLElement>(".call")) card.style.minHeight = "";
}

/** Once its request has left the list, it asks who decided what. */
function Card({ api, item, isOpen }: { api: Api; item: Item; isOpen: boolean }): ComponentChildren {
  const { workflowId, agent, owner, request } = item;
  const { me } = useContext(CurrentSession);
  const head = useRef<HTMLDivElement>(null);
  const card = useRef<HTMLDivElement>(null);
  const [decision, setDecision] = useState<KnownDecision>();
  const pathTo = (rest: string, query: Record<string, string> = {}): string =>
    `/requests/${encodeURIComponent(request.id)}${rest}?${new URLSearchParams({ workflowId, ...query })}`;

  useEffect(() => {
    if (isOpen || decision) return;
    const lifetime = new AbortController();
    const { signal } = lifetime;
    void (async () => {
      for (let failures = 0; !signal.aborted; failures++) {
        try {
          const found = await api.get<KnownDecision>(pathTo("/decision", { callId: request.callId }), signal);
          holdHeight(card.current);
          return setDecision(found);
        } catch (thrown) {
          const error = apiErrorOf(thrown);
          if (!error.isTransient && failures >= LOOKS) return;
          await pause(backoffMs(failures + 2, error), signal);
        }
      }
    })();
    return () => lifetime.abort();
  }, [isOpen, decision]);

  const decide: Decide = async (_, answer) => {
    await api.post(pathTo(""), answer);
    setDecision({ ...answer, by: me.id, at: new Date().toISOString() });
  };
  const [label, icon, tone] = decision ? badgeOfDecision(decision) : isOpen ? WAITING : GONE;
  return (
    <div ref={card} class={`call ${tone}`}>
      <div class="call-head" tabindex={-1} ref={head}>
        <Icon name={icon} />
        <span class="tool">
          <Exact text={request.tool} />
        </span>
        <span class="preview">{`${agent}, for ${owner}`}</span>
        <span class="status" role="status">
          {label}
        </span>
      </div>
      {decision ? (
        <>
          <div class="asked">
            <Arguments input={request.input} />
          </div>
          <DecisionLine decision={decision} />
        </>
      ) : (
        <div inert={!isOpen}>
          <CurrentConversation.Provider value={{ path: "", workflowId }}>
            <RequestForm
              request={request}
              decide={decide}
              onLeave={() => head.current?.focus({ preventScroll: true })}
            />
          </CurrentConversation.Provider>
        </div>
      )}
    </div>
  );
}
