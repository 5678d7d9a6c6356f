// What differs when a request opens a WebSocket: a browser can set no header on it, and applies no CORS to it.
import { Refusal } from "../refusal.ts";
import { checkOrigin } from "./loopback.ts";

const BEARER = "bearer.";

export function isHandshake({ method, headers }: Request): boolean {
  return method === "GET" && headers.get("upgrade")?.toLowerCase() === "websocket";
}

/**
 * The request to authenticate. A page offers its token as the subprotocol `bearer.<token>`, since a URL ends up in
 * logs. Its origin is checked even with `auth`, or any site could open a socket with the user's cookie.
 */
export function checkedHandshake(request: Request, cors: readonly string[] | undefined): Request {
  checkOrigin(request, cors);
  const offered = (request.headers.get("sec-websocket-protocol") ?? "").split(",").map((each) => each.trim());
  const token = offered.find((each) => each.startsWith(BEARER))?.slice(BEARER.length);
  if (token === undefined) return request;
  if (!subprotocolOf(offered)) {
    throw new Refusal("invalid_input", 'Offer the subprotocol "acp" beside the token, which is never sent back.');
  }
  const headers = new Headers(request.headers);
  headers.set("authorization", `Bearer ${token}`);
  return new Request(request.url, { headers });
}

/** The one to accept. A browser drops a socket if it offered some and none is accepted. */
export function subprotocolOf(offered: Iterable<string>): string | false {
  return [...offered].find((each) => !each.startsWith(BEARER)) ?? false;
}
