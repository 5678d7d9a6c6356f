import { useEffect, useState } from "preact/hooks";
import type { Address } from "../net/api.ts";
import { randomId } from "../net/outbox.ts";
import { saveRoute } from "../net/storage.ts";

/** What the page shows. It lives in the fragment, so the gateway serves one path. */
export type Route = { view: "requests" } | ({ view: "chat"; isNew: boolean } & Address);

export const REQUESTS_LINK = "#requests";

export function linkTo({ agent, id }: { agent: string; id?: string }): string {
  return `#/${agent}${id === undefined ? "" : `/${id}`}`;
}

export function useRoute(agents: readonly string[]): Route {
  const [route, setRoute] = useState(() => currentRoute(agents));
  useEffect(() => {
    const update = (): void => setRoute(currentRoute(agents));
    addEventListener("hashchange", update);
    return () => removeEventListener("hashchange", update);
  }, [agents]);
  return route;
}

/** Puts a new conversation's id in the URL, with no `hashchange`, so that the chat is not mounted again. */
export function replaceRoute(address: Address): void {
  history.replaceState(null, "", linkTo(address));
  saveRoute();
}

function currentRoute(agents: readonly string[]): Route {
  if (location.hash === REQUESTS_LINK) return { view: "requests" };
  const [, agent = "", id] = /^#\/([\w.-]+)(?:\/([\w:@-][\w.:@-]{0,99}))?$/.exec(location.hash) ?? [];
  if (!agents.includes(agent)) return { view: "chat", agent: agents[0] ?? "", id: randomId(), isNew: true };
  return { view: "chat", agent, id: id ?? randomId(), isNew: id === undefined };
}
