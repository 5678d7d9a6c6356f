import { outcomeText, SIGN_IN_CHANNEL } from "../../oauth/outcome.ts";
import { type Api, apiErrorOf } from "./api.ts";
import type { TabStorage } from "./storage.ts";

const OPENED = "opened sign-ins";
const REMEMBERED = 20;

/** Records that the user has opened a sign-in link in this tab. */
export function noteOpened(storage: TabStorage, link: string): void {
  const others = (storage.get<string[]>(OPENED) ?? []).filter((state) => state !== stateIn(link));
  storage.set(OPENED, [...others, stateIn(link)].slice(-REMEMBERED));
}

/**
 * Finishes a sign-in to an MCP server for the callback's tab, which does not have this tab's token. It takes only links
 * that were opened here: another site can open this page with its own `#token`, and then send the user to its own link.
 */
export function relaySignIns({ api, storage }: { api: Api; storage: TabStorage }, signal: AbortSignal): void {
  if (signal.aborted) return;
  const channel = new BroadcastChannel(SIGN_IN_CHANNEL);
  signal.addEventListener("abort", () => channel.close());
  channel.onmessage = async ({ data: { url, text } }: MessageEvent<{ url: string; text?: string }>) => {
    if (text !== undefined || !storage.get<string[]>(OPENED)?.includes(stateIn(url))) return;
    const answer = await api.post<Parameters<typeof outcomeText>[0]>("/oauth/callback", { url }, signal).then(
      (ended) => ({ text: outcomeText(ended), isDone: true }),
      (error: unknown) => ({ text: apiErrorOf(error).message }),
    );
    if (!signal.aborted) channel.postMessage({ url, ...answer });
  };
}

/** OAuth's `state`, which a link and its callback share. */
function stateIn(url: string): string {
  return new URL(url).searchParams.get("state") ?? "";
}
