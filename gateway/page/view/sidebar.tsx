import type { ComponentChildren } from "preact";
import type { Conversations } from "../../http/schemas.ts";
import type { Polled } from "../hooks/use-polled.ts";
import { linkTo, REQUESTS_LINK } from "../hooks/use-route.ts";
import type { Address } from "../net/api.ts";
import type { Session } from "../net/session.ts";
import { Icon, Logo } from "./icon.tsx";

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

export function Sidebar(props: Props): ComponentChildren {
  const { session, current, list, waiting, moreWaiting, onSignOut, onClose } = props;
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

export type Summary = Pick<Conversations["conversations"][number], "agent" | "id" | "title" | "at" | "requests"> & {
  isDeleted?: true;
};

/** Adds what this tab has `seen` to the gateway's list, which lags. For the open one, this tab's count wins. */
export function listOf(
  listed: readonly Summary[] | undefined,
  seen: readonly Summary[],
  current: Address | undefined,
): Summary[] | undefined {
  if (!listed && seen.length === 0) return undefined;
  const same = (a: Address, b: Address | undefined): boolean => a.agent === b?.agent && a.id === b.id;
  const merged = (listed ?? []).map((each) => {
    const own = seen.find((other) => same(other, each));
    if (!own) return each;
    const at = Date.parse(own.at) > Date.parse(each.at) ? own.at : each.at;
    return { ...own, at, title: own.title || each.title, requests: (same(each, current) ? own : each).requests };
  });
  const missing = seen.filter((own) => !merged.some((each) => same(each, own)));
  return [...missing, ...merged].filter(({ isDeleted }) => !isDeleted).sort((a, b) => b.at.localeCompare(a.at));
}
