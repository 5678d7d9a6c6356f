import { useEffect, useState } from "preact/hooks";
import type { Address } from "../net/api.ts";
import { randomId } from "../net/outbox.ts";
import { savePlace } from "../net/token.ts";

/** What the page shows. It lives in the fragment, so the gateway serves one path. */
export type Place = { view: "requests" } | ({ view: "chat"; isNew: boolean } & Address);

export const REQUESTS_LINK = "#requests";

export function linkTo({ agent, id }: { agent: string; id?: string }): string {
  return `#/${agent}${id === undefined ? "" : `/${id}`}`;
}

export function usePlace(agents: readonly string[]): Place {
  const [place, setPlace] = useState(() => placeNow(agents));
  useEffect(() => {
    const update = (): void => setPlace(placeNow(agents));
    addEventListener("hashchange", update);
    return () => removeEventListener("hashchange", update);
  }, [agents]);
  return place;
}

/** Gives a new conversation its own address, without showing it afresh. */
export function settleAt(address: Address): void {
  history.replaceState(null, "", linkTo(address));
  savePlace();
}

function placeNow(agents: readonly string[]): Place {
  if (location.hash === REQUESTS_LINK) return { view: "requests" };
  const [, agent = "", id] = /^#\/([\w.-]+)(?:\/([\w:@-][\w.:@-]{0,99}))?$/.exec(location.hash) ?? [];
  if (!agents.includes(agent)) return { view: "chat", agent: agents[0] ?? "", id: randomId(), isNew: true };
  return { view: "chat", agent, id: id ?? randomId(), isNew: id === undefined };
}
