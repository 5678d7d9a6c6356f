import type { ComponentChildren } from "preact";
import { useCallback, useEffect, useRef, useState } from "preact/hooks";
import { useConversation } from "../hooks/use-conversation.ts";
import { replaceRoute } from "../hooks/use-route.ts";
import { useScroll } from "../hooks/use-scroll.ts";
import { type Address, apiErrorOf, pathOf } from "../net/api.ts";
import type { Session } from "../net/session.ts";
import { retryableIn, titleOf, waitingIn } from "../state/thread.ts";
import { Banners, Welcome } from "./banners.tsx";
import { Composer, isTouch } from "./composer.tsx";
import { Icon } from "./icon.tsx";
import type { Decide } from "./request-form.tsx";
import type { Summary } from "./sidebar.tsx";
import type { Retry } from "./turn-footer.tsx";
import { Working } from "./turn-view.tsx";
import { Turns } from "./turns.tsx";
import { Unsent } from "./unsent.tsx";

interface Props {
  session: Session;
  address: Address & { isNew: boolean };
  menu: ComponentChildren;
  onSummary(summary: Summary): void;
}

export function Chat({ session, address, menu, onSummary }: Props): ComponentChildren {
  const { api, me, outbox, storage } = session;
  const { agent, id } = address;
  const path = pathOf(address);
  const { thread, phase, workflowId, problem, outgoing, announcements } = useConversation(session, address);
  const { scroller, isAway, toEnd } = useScroll();
  const field = useRef<HTMLTextAreaElement>(null);
  const [stopProblem, setStopProblem] = useState<{ turn: string; text: string }>();

  const isEmpty = (phase === "absent" || (phase === "open" && thread.turns.length === 0)) && outgoing.length === 0;
  const draftKey = `draft ${address.isNew && isEmpty ? agent : path}`;
  const [text, setText] = useState(storage.get<string>(draftKey) ?? "");
  const write = (next: string): void => {
    setText(next);
    storage.set(draftKey, next || undefined);
  };

  const title = titleOf(thread) ?? outgoing[0]?.text.slice(0, 200);
  const requests = phase === "ended" ? 0 : thread.turns.reduce((sum, turn) => sum + waitingIn(turn), 0);
  useEffect(() => {
    document.title = title ? `${title} · ${agent}` : agent;
    if (title !== undefined) onSummary({ agent, id, title, requests, at: thread.at ?? new Date().toISOString() });
  }, [title, requests, thread.at]);
  useEffect(() => void (isTouch() || field.current?.focus()), []);

  const send = (): void => {
    outbox.add(address, text.trim());
    write("");
    replaceRoute(address);
    toEnd();
  };
  // The turn is named, so that a Stop which arrives late cannot hit the next one.
  const cancel = (messageId: string): Promise<unknown> => {
    setStopProblem(undefined);
    return api.post(`${path}/cancel`, { messageId }).catch((error: unknown) => {
      setStopProblem({ turn: running?.id ?? "", text: `It could not be stopped. ${apiErrorOf(error).message}` });
    });
  };
  const decide = useCallback<Decide>(
    (request, answer) => api.post(`${path}/requests/${encodeURIComponent(request.id)}`, answer),
    [api, path],
  );
  const retry = useCallback<Retry>(
    (messageId) => {
      // The button is about to go, and would take the focus with it.
      scroller.current?.focus({ preventScroll: true });
      return api.post(`${path}/retry`, { messageId });
    },
    [api, path],
  );
  const running = phase === "ended" ? undefined : thread.turns.findLast(({ isRunning }) => isRunning);
  const temporalUrl = me.temporalUi && workflowId && `${me.temporalUi}/workflows/${encodeURIComponent(workflowId)}`;

  return (
    <main>
      <header class="top">
        {menu}
        <h1 class="one-line" dir="auto">
          {title ?? (phase === "loading" ? "Loading…" : "New conversation")}
        </h1>
        <span class="tag one-line">{agent}</span>
      </header>
      <section ref={scroller} class="scroller" aria-label="Messages" tabindex={0}>
        <div class="column turns">
          {isEmpty && <Welcome agent={agent} agents={session.agents} />}
          {phase === "loading" && <Working />}
          {thread.turns.length > 0 && (
            <Turns
              turns={thread.turns}
              scroller={scroller}
              decide={phase === "ended" ? undefined : decide}
              retryable={phase === "ended" ? undefined : retryableIn(thread)}
              retry={retry}
              temporalUrl={temporalUrl}
            />
          )}
          {outgoing.map((message) => (
            <Unsent
              key={message.messageId}
              message={message}
              isBehindTurn={running !== undefined}
              onWithdraw={() => outbox.withdraw(message.messageId)}
              onEdit={() => {
                write(text ? `${message.text}\n${text}` : message.text);
                outbox.withdraw(message.messageId);
              }}
              onLeave={() => field.current?.focus()}
            />
          ))}
        </div>
      </section>
      <div class="column bottom">
        {isAway && (
          <button type="button" class="icon-button to-end" aria-label="Go to the latest" onClick={toEnd}>
            <Icon name="down" />
          </button>
        )}
        <Banners
          agent={agent}
          hasEnded={phase === "ended"}
          problem={problem}
          notice={stopProblem?.turn === running?.id ? stopProblem?.text : undefined}
        />
        {(phase !== "ended" || text !== "") && (
          <Composer
            agent={agent}
            text={text}
            field={field}
            onInput={write}
            onSend={send}
            onStop={running && (() => cancel(running.id))}
          />
        )}
      </div>
      <div class="unseen" role="log" aria-label="Announcements">
        {announcements.map(({ key, text }) => (
          <p key={key}>{text}</p>
        ))}
      </div>
    </main>
  );
}
