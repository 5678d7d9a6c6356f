import { type ComponentChildren, createRef } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { Inbox } from "../../http/schemas.ts";
import type { Polled } from "../hooks/use-polled.ts";
import type { Api } from "../net/api.ts";
import { Exact } from "./exact.tsx";
import { Icon } from "./icon.tsx";
import { decisionText, RequestForm } from "./request-form.tsx";

type Item = Inbox["requests"][number];

const INCOMPLETE = "Some conversations cannot be read, so requests may be missing. The gateway's log names them.";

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
  const [answered, setAnswered] = useState<Record<string, string>>({});
  const open = new Set(inbox.value?.requests.map(keyOf));
  for (const item of inbox.value?.requests ?? []) shown.set(keyOf(item), item);
  useEffect(() => {
    document.title = "Requests";
  }, []);

  const cardOf = ([key, { workflowId, agent, owner, request }]: [string, Item]): ComponentChildren => {
    const path = `/requests/${encodeURIComponent(request.id)}?workflowId=${encodeURIComponent(workflowId)}`;
    const outcome = answered[key] ?? (open.has(key) ? undefined : "No longer open");
    const head = createRef<HTMLDivElement>();
    return (
      <div key={key} class={answered[key] ? "call" : "call wary"}>
        <div class="call-head" tabindex={-1} ref={head}>
          <Icon name={outcome ? "check" : "pause"} />
          <span class="tool">
            <Exact text={request.tool} />
          </span>
          <span class="preview">{`${agent}, for ${owner}`}</span>
          <span class="status" role="status">
            {outcome ?? "Waiting"}
          </span>
        </div>
        {!answered[key] && (
          <div inert={!open.has(key)}>
            <RequestForm
              request={request}
              onLeave={() => head.current?.focus({ preventScroll: true })}
              decide={async (_, answer) => {
                await api.post(path, answer);
                setAnswered((all) => ({ ...all, [key]: decisionText(answer) }));
              }}
            />
          </div>
        )}
      </div>
    );
  };

  return (
    <main>
      <header class="top">
        {menu}
        <h1>Requests</h1>
      </header>
      <div class="scroller">
        <div class="column turns">
          {[...shown].map(cardOf)}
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
