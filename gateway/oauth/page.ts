import { createHash } from "node:crypto";
import { SIGN_IN_CHANNEL } from "./outcome.ts";

/** Only a tab of the same origin hears it. Another user's tab is refused, so a success is never overwritten. */
const RELAY = `
const channel = new BroadcastChannel(${JSON.stringify(SIGN_IN_CHANNEL)});
channel.onmessage = ({ data }) => {
  if (data.url !== location.href || !data.text) return;
  document.querySelector("p").textContent = data.text;
  document.querySelector("form")?.remove();
  if (data.isDone) channel.close();
};
channel.postMessage({ url: location.href });
`;
const STYLE =
  "html{color-scheme:light dark}body{font:1.1rem/1.5 system-ui;max-width:30rem;margin:20vh auto;padding:1rem}button{font:inherit}";

interface PageOptions {
  status: number;
  /** The page hands its address to the chat page, which has the user's token. */
  relays?: boolean;
  /** The page has a button that loads it again with this query. */
  confirms?: URLSearchParams;
}

/** A page of one paragraph. */
export function callbackPage(text: string, { status, relays, confirms }: PageOptions): Response {
  const fields = [...(confirms ?? [])].map(
    ([name, value]) => `<input type="hidden" name="${escaped(name)}" value="${escaped(value)}">`,
  );
  const html = [
    '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">',
    `<title>Sign-in</title><style>${STYLE}</style><p role="status">${escaped(text)}</p>`,
    confirms ? `<form>${fields.join("")}<button>That is me. Connect my account</button></form>` : "",
    relays ? `<script>${RELAY}</script>` : "",
  ];
  const hashOf = (source: string): string => `'sha256-${createHash("sha256").update(source).digest("base64")}'`;
  const headers = {
    "content-type": "text/html; charset=utf-8",
    "content-security-policy": `default-src 'none'; script-src ${hashOf(RELAY)}; style-src ${hashOf(STYLE)}; form-action 'self'; frame-ancestors 'none'`,
    "referrer-policy": "no-referrer",
  };
  return new Response(html.join(""), { status, headers });
}

function escaped(text: string): string {
  return text.replace(/[&<>"]/g, (character) => `&#${character.charCodeAt(0)};`);
}
