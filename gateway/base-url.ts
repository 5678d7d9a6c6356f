import type { Peer } from "./auth/loopback.ts";
import type { ResolvedOptions } from "./options.ts";

/**
 * The gateway's address as this caller sees it. Anyone can send a proxy's headers, so it is fit only for a reply to
 * the same caller that is never cached.
 */
export function baseUrlOf(request: Request, peer: Peer | undefined, { basePath = "" }: ResolvedOptions): string {
  const own = new URL(request.url);
  const header = (name: string): string | undefined => request.headers.get(name)?.split(",")[0]?.trim();
  const forwarded = (key: string): string | undefined =>
    new RegExp(`(?:^|;)\\s*${key}="?([^";]+)`, "i").exec(header("forwarded") ?? "")?.[1] ??
    header(`x-forwarded-${key}`);
  const scheme = forwarded("proto")?.toLowerCase() === "https" ? "https:" : own.protocol;
  const origin = `${scheme}//${forwarded("host") ?? own.host}`;
  const url = new URL(URL.canParse(origin) ? origin : own.origin);
  // Express strips the path that a handler is mounted at, and leaves it here.
  const { baseUrl: mount = "" } = (peer as { incoming?: { baseUrl?: string } } | undefined)?.incoming ?? {};
  url.pathname = `${header("x-forwarded-prefix")?.replace(/\/$/, "") ?? ""}${mount}${basePath}`;
  return url.origin + url.pathname.replace(/\/$/, "");
}
