import type { ComponentChildren } from "preact";
import type { Address } from "../net/api.ts";
import type { Session } from "../net/session.ts";
import type { Summary } from "../state/list.ts";
import { Icon, Logo } from "./icon.tsx";
import { linkTo, REQUESTS_LINK } from "./place.ts";
import type { Polled } from "./use-polled.ts";

interface Props {
  session: Session;
  current: Address | undefined;
  list: Polled<Summary[]>;
  /** How many requests this user may answer, if they are an approver or an operator. */
  waiting: number | undefined;
  /** Whether that counts only the first of them. */
  moreWaiting: boolean;
  onSignOut(): void;
  onClose?(): void;
}

export function Sidebar({
  session,
  current,
  list,
  waiting,
  moreWaiting,
  onSignOut,
  onClose,
}: Props): ComponentChildren {
  const { me, agents, hasToken } = session;
  return (
    <nav class="sidebar" aria-label="Conversations">
      <div class="brand">
        <Logo />
        Outlast
        {onClose && (
          <button type="button" class="icon-button" aria-label="Close" onClick={onClose}>
            <Icon name="cross" />
          </button>
        )}
      </div>
      <a class="button" href={linkTo({ agent: current?.agent ?? agents[0] ?? "" })}>
        <Icon name="plus" />
        New conversation
      </a>
      <div class="conversations">
        {waiting !== undefined && (
          <a class="inbox" href={REQUESTS_LINK} aria-current={current ? undefined : "page"}>
            Requests {waiting > 0 && <strong>{`${waiting}${moreWaiting ? "+" : ""} waiting`}</strong>}
          </a>
        )}
        <ul>
          {list.value?.map((each) => (
            <li key={linkTo(each)}>
              <a href={linkTo(each)} aria-current={current && linkTo(each) === linkTo(current) ? "page" : undefined}>
                <span class="one-line" dir="auto">
                  {each.title || "Untitled"}
                </span>
                <small>
                  <span class="one-line">{agents.length > 1 ? `${each.agent} · ${when(each.at)}` : when(each.at)}</span>
                  {each.requests > 0 && <strong>Waiting</strong>}
                </small>
              </a>
            </li>
          ))}
        </ul>
        {list.value?.length === 0 && <p>No conversations yet.</p>}
        {!list.value && list.problem && <p>{list.problem}</p>}
      </div>
      {me.authenticated && (
        <div class="account">
          <span class="one-line" title={me.id}>
            {me.id}
          </span>
          {hasToken && (
            <button type="button" class="text-button" onClick={onSignOut}>
              Sign out
            </button>
          )}
        </div>
      )}
    </nav>
  );
}

const TIME = new Intl.DateTimeFormat("en", { timeStyle: "short" });
const DAY = new Intl.DateTimeFormat("en", { dateStyle: "medium" });

function when(at: string): string {
  const date = new Date(at);
  return (date.toDateString() === new Date().toDateString() ? TIME : DAY).format(date);
}
