import type { ComponentChildren } from "preact";
import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import { useConversation } from "../../hooks/use-conversation.ts";
import { useDraftFiles } from "../../hooks/use-draft-files.ts";
import { useKeptFocus } from "../../hooks/use-kept-focus.ts";
import { linkTo, replaceRoute } from "../../hooks/use-route.ts";
import { useScroll } from "../../hooks/use-scroll.ts";
import { useStatus } from "../../hooks/use-status.ts";
import { useStop } from "../../hooks/use-stop.ts";
import { useTurnActions } from "../../hooks/use-turn-actions.ts";
import { type Address, pathOf } from "../../net/api.ts";
import type { Session } from "../../net/session.ts";
import { speakersOf, titleOf, waitingIn } from "../../state/thread.ts";
import { CurrentConversation } from "../context.ts";
import { Icon } from "../icon.tsx";
import type { Summary } from "../sidebar.tsx";
import { Working } from "../turn/turn-view.tsx";
import { Turns } from "../turn/turns.tsx";
import { Unsent } from "../turn/unsent.tsx";
import { Banners, Welcome } from "./banners.tsx";
import { Composer, isTouch } from "./composer.tsx";
import { Manage } from "./manage.tsx";
import { Pending } from "./pending.tsx";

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
  const conversation = useConversation(session, address);
  const { thread, phase, workflowId, earlier, problem, outgoing, announcements } = conversation;
  const { scroller, isAway, toEnd } = useScroll();
  const field = useRef<HTMLTextAreaElement>(null);
  const isDeleted = useRef(false);

  const unfinished = thread.turns.findLast(({ isRunning }) => isRunning);
  const isBusy = unfinished ? waitingIn(unfinished) === 0 : outgoing.some(({ state }) => state === "accepted");
  const status = useStatus(api, path, {
    exists: phase !== "absent" || isBusy,
    isBusy: phase === "loading" || (isBusy && phase !== "ended"),
    news: thread,
  });
  // Without a worker, only the status can tell of the end.
  const hasEnded = phase === "ended" || status.open === false;
  const running = hasEnded ? undefined : unfinished;
  const { stop, rearm, problem: stopProblem } = useStop(api, path, running?.id);
  useEffect(() => {
    for (const { messageId, state } of hasEnded ? outgoing : []) {
      if (state === "accepted") outbox.refuse(messageId, "The conversation has ended, so this was not sent.");
      if (state === "withdrawing") outbox.remove(messageId);
    }
  });

  const isEmpty = (phase === "absent" || (phase === "open" && thread.turns.length === 0)) && outgoing.length === 0;
  const draftKey = `draft ${address.isNew && isEmpty ? agent : path}`;
  const [text, setText] = useState(storage.get<string>(draftKey) ?? "");
  const write = (next: string): void => {
    setText(next);
    storage.set(draftKey, next || undefined);
  };
  const draft = useDraftFiles(session, draftKey);
  const current = useMemo(() => ({ path, workflowId }), [path, workflowId]);

  const title =
    status.title ??
    (earlier ? undefined : (titleOf(thread) ?? (outgoing[0]?.text.slice(0, 200) || outgoing[0]?.files?.[0]?.name)));
  const requests = hasEnded ? 0 : thread.turns.reduce((sum, turn) => sum + waitingIn(turn), 0);
  useEffect(() => {
    document.title = title ? `${title} · ${agent}` : agent;
    if (title !== undefined && phase !== "loading" && !isDeleted.current)
      onSummary({ agent, id, title, requests, at: thread.at ?? new Date().toISOString() });
  }, [title, requests, thread.at, phase]);
  useEffect(() => void (isTouch() || field.current?.focus()), []);
  // On a touch screen, the focus in the message box would bring up the keyboard.
  useKeptFocus(() => ((!isTouch() && field.current) || scroller.current)?.focus({ preventScroll: true }));

  const onBegun = (): void => {
    rearm();
    toEnd();
  };
  const send = (): void => {
    outbox.add(address, text.trim(), draft.files);
    draft.set([]);
    write("");
    replaceRoute(address);
    onBegun();
  };
  const takeBack = (messageId: string): void => (hasEnded ? outbox.remove(messageId) : outbox.withdraw(messageId));
  const onDeleted = (): void => {
    isDeleted.current = true;
    for (const { messageId } of outbox.of(address)) outbox.remove(messageId);
    draft.discard(draft.files);
    write("");
    onSummary({ agent, id, title: "", requests: 0, at: "", isDeleted: true });
    // A deletion takes a while, and the user may have opened another conversation since.
    if (location.hash === linkTo(address)) location.replace(linkTo({ agent }));
  };
  const actions = useTurnActions(api, address, { thread, title, onBegun });
  const speakers = speakersOf(thread, conversation.speaker ?? agent);
  const speaker = speakers.at(-1) ?? agent;
  const temporalUrl = me.temporalUi && workflowId && `${me.temporalUi}/workflows/${encodeURIComponent(workflowId)}`;

  return (
    <main>
      <header class="top">
        {menu}
        <h1 class="one-line" dir="auto">
          {title ?? (phase === "loading" ? "Loading…" : isEmpty ? "New conversation" : "Untitled")}
        </h1>
        <span class="tag one-line">{speaker}</span>
        {(phase === "open" || phase === "ended") && (
          <Manage
            api={api}
            path={path}
            title={title ?? ""}
            onRenamed={hasEnded ? undefined : status.setTitle}
            onDeleted={onDeleted}
          />
        )}
      </header>
      <section ref={scroller} class="scroller" aria-label="Messages" tabindex={0}>
        <div class="column turns">
          {isEmpty && <Welcome agent={agent} agents={session.agents} />}
          {phase === "loading" && thread.turns.length === 0 && <Working />}
          {thread.turns.length > 0 && (
            <CurrentConversation.Provider value={current}>
              <Turns
                thread={thread}
                speakers={speakers.some((each) => each !== agent) ? speakers : undefined}
                earlier={earlier}
                loadEarlier={conversation.loadEarlier}
                scroller={scroller}
                actions={actions}
                hasEnded={hasEnded}
                temporalUrl={temporalUrl}
              />
            </CurrentConversation.Provider>
          )}
          {outgoing.map((message) => (
            <Unsent
              key={message.messageId}
              message={message}
              isBehindTurn={running !== undefined}
              onWithdraw={() => takeBack(message.messageId)}
              onEdit={() => {
                write(text ? `${message.text}\n${text}` : message.text);
                draft.set([...outbox.takeFiles(message.messageId), ...draft.files]);
                takeBack(message.messageId);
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
        {phase === "open" && !hasEnded && <Pending api={api} path={path} thread={thread} isPartial={!!earlier} />}
        <Banners
          agent={agent}
          hasEnded={hasEnded}
          isStalled={!!status.stalled}
          problem={problem}
          notice={stopProblem}
        />
        {(!hasEnded || text !== "") && (
          <Composer
            agent={speaker}
            text={text}
            draft={draft}
            field={field}
            onInput={write}
            onSend={send}
            onStop={stop}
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
