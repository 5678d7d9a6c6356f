import { isLoopbackHost } from "../../core/define/gateway.ts";
import { Refusal } from "../refusal.ts";

/** Who is at the other end. The second form is what Hono's Node server passes by itself. */
export type Peer =
  { remoteAddress: string | undefined } | { incoming: { socket: { remoteAddress?: string | undefined } } };

const FORWARDED = ["forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip"];
const WHY = "This gateway has no `auth`, so it serves only its own machine";

/** What stands in for authentication: other machines, and other sites in this machine's browser, are refused. */
export function checkLoopback(request: Request, peer: Peer | undefined, cors: readonly string[] = []): void {
  const address = addressOf(peer);
  if (address === undefined) {
    throw forbidden(`${WHY}, and it cannot tell who is calling. Pass { remoteAddress } to fetch, or set auth.`);
  }
  if (!isLoopbackHost(address)) throw forbidden(`${WHY}.`);
  if (isProxied(request.headers)) throw forbidden(`${WHY}, and not through a proxy.`);
  // A site can point its own name at 127.0.0.1, and is then its own origin.
  if (!isLoopbackHost(hostOf(request).replace(/:\d+$/, "")))
    throw forbidden(`${WHY}. Call it as localhost or 127.0.0.1.`);
  checkOrigin(request, cors);
}

/** Refuses a request from any page but the gateway's own and those in `cors`. */
export function checkOrigin(request: Request, cors: readonly string[] = []): void {
  if (isOwnOrigin(request, hostOf(request), cors)) return;
  throw forbidden("This origin may not call the gateway. List it in `cors`.");
}

function hostOf(request: Request): string {
  return request.headers.get("host") ?? new URL(request.url).host;
}

export function isProxied(headers: Headers): boolean {
  return FORWARDED.some((name) => headers.has(name));
}

function isOwnOrigin({ headers }: Request, host: string, cors: readonly string[]): boolean {
  const origin = headers.get("origin");
  if (origin !== null) return [`http://${host}`, `https://${host}`, ...cors].includes(origin);
  // An image or a frame on another site sends no origin. A link to the page is welcome.
  const site = headers.get("sec-fetch-site") ?? "none";
  return site === "none" || site === "same-origin" || headers.get("sec-fetch-dest") === "document";
}

function addressOf(peer: Peer | undefined): string | undefined {
  const { remoteAddress, incoming } = (peer ?? {}) as Partial<{ remoteAddress: string; incoming: { socket?: Peer } }>;
  return remoteAddress ?? (incoming?.socket && addressOf(incoming.socket));
}

function forbidden(message: string): Refusal {
  return new Refusal("forbidden", message);
}
