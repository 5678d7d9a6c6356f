import { createHash } from "node:crypto";
import { SIGN_IN_CHANNEL } from "./outcome.ts";

/**
 * Finishes the sign-in with a token: that of a chat page in another tab of the same origin, or one that the visitor
 * pastes. The channel closes on a success, so that no later refusal overwrites it.
 */
const SCRIPT = `
const [status, form] = ["p", "form"].map((name) => document.querySelector(name));
const channel = new BroadcastChannel(${JSON.stringify(SIGN_IN_CHANNEL)});
function show({ text, isDone }) {
  status.textContent = text;
  if (!isDone) return;
  form.remove();
  channel.close();
}
channel.onmessage = ({ data }) => data.url === location.href && data.text && show(data);
channel.postMessage({ url: location.href });
form.onsubmit = async (event) => {
  event.preventDefault();
  const token = form.querySelector("input").value.trim().replace(/^Bearer\\s+/i, "");
  try {
    const response = await fetch(location.href, { headers: { authorization: "Bearer " + token } });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const text = response.status === 401 ? "That token was refused." : page.querySelector("p").textContent;
    show({ text, isDone: response.ok });
  } catch {
    show({ text: "The token could not be sent. Check it, and try again." });
  }
};
`;
const STYLE =
  "html{color-scheme:light dark}body{font:1.1rem/1.5 system-ui;max-width:30rem;margin:20vh auto;padding:1rem}input,button{font:inherit}";
const TOKEN_FORM =
  '<form><input type="password" autocomplete="off" aria-label="Access token" placeholder="Access token" required> <button>Connect my account</button></form>';
const UNKNOWN_VISITOR =
  "Nothing is connected yet, because this page cannot tell who you are. Open the link from your conversation on the chat page, or paste your own access token for this site. If someone sent you the link, close this tab.";

/** A page of one paragraph. */
export function callbackPage(text: string, status: number): Response {
  return pageOf(`<p role="status">${escaped(text)}</p>`, status);
}

/** The page for a visitor whom the gateway does not know. */
export function visitorPage(): Response {
  return pageOf(`<p role="status">${UNKNOWN_VISITOR}</p>${TOKEN_FORM}<script type="module">${SCRIPT}</script>`, 401);
}

function pageOf(body: string, status: number): Response {
  const head = `<meta charset="utf-8"><meta name="viewport" content="width=device-width"><title>Sign-in</title><style>${STYLE}</style>`;
  const hashOf = (source: string): string => `'sha256-${createHash("sha256").update(source).digest("base64")}'`;
  const headers = {
    "content-type": "text/html; charset=utf-8",
    "content-security-policy": `default-src 'none'; script-src ${hashOf(SCRIPT)}; style-src ${hashOf(STYLE)}; connect-src 'self'; form-action 'none'; frame-ancestors 'none'`,
    "referrer-policy": "no-referrer",
  };
  return new Response(`<!doctype html><html lang="en">${head}${body}`, { status, headers });
}

function escaped(text: string): string {
  return text.replace(/[&<>"]/g, (character) => `&#${character.charCodeAt(0)};`);
}
