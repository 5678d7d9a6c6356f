import type { IncomingMessage, ServerResponse } from "node:http";
import { getRequestListener } from "@hono/node-server";
import type { Peer } from "./auth/loopback.ts";

/** The handler as `node:http` calls one. */
export function listenerOf(
  fetch: (request: Request, peer: Peer) => Promise<Response>,
  stallMs: number,
): (request: IncomingMessage, response: ServerResponse) => Promise<void> {
  return getRequestListener(
    async (request, peer) => {
      const response = await fetch(request, peer);
      // Node would hold an unread reply for as long as its connection lasts. A stream watches its reader itself.
      if (!response.headers.get("content-type")?.startsWith("text/event-stream")) peer.outgoing.setTimeout(stallMs);
      return response;
    },
    { overrideGlobalObjects: false },
  );
}

export function connectionOf(peer: Peer | undefined): ServerResponse | undefined {
  const { outgoing } = (peer ?? {}) as { outgoing?: ServerResponse };
  return typeof outgoing?.destroy === "function" ? outgoing : undefined;
}
