import { outcomeText, SIGN_IN_CHANNEL } from "../../oauth/outcome.ts";
import { type Api, apiErrorOf } from "./api.ts";

/** Finishes a sign-in to an MCP server for the callback's tab, which does not have this tab's token. */
export function relaySignIns(api: Api, signal: AbortSignal): void {
  if (signal.aborted) return;
  const channel = new BroadcastChannel(SIGN_IN_CHANNEL);
  signal.addEventListener("abort", () => channel.close());
  channel.onmessage = async ({ data: { url, text } }: MessageEvent<{ url: string; text?: string }>) => {
    if (text !== undefined) return;
    const answer = await api.post<Parameters<typeof outcomeText>[0]>("/oauth/callback", { url }, signal).then(
      (ended) => ({ text: outcomeText(ended), isDone: true }),
      (error: unknown) => ({ text: apiErrorOf(error).message }),
    );
    if (!signal.aborted) channel.postMessage({ url, ...answer });
  };
}
