import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import { EventSourceParserStream } from "eventsource-parser/stream";
import { createGateway, type GatewayOptions } from "outlast/gateway";
import type { Defer } from "../support/harness.ts";

export type Caller = ReturnType<typeof callerAt>;

/** A gateway for "agent" in a plain Node server. */
export async function serveGateway(defer: Defer, options: Partial<GatewayOptions> & Pick<GatewayOptions, "client">) {
  const errors: unknown[] = [];
  const gateway = createGateway({ agents: ["agent"], onError: (error) => errors.push(error), ...options });
  const server = createServer(gateway.listener);
  const url = await listening(defer, server);
  return { gateway, server, url, errors, ...callerAt(url), as: (token: string) => callerAt(url, token) };
}

export async function listening(defer: Defer, server: Server): Promise<string> {
  await once(server.listen(0, "127.0.0.1"), "listening");
  defer(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

export function callerAt(url: string, token?: string) {
  const auth: Record<string, string> = token ? { authorization: `Bearer ${token}` } : {};
  const call = async (path: string, init: RequestInit, headers: Record<string, string>) => {
    const response = await fetch(url + path, { ...init, headers: { ...auth, ...headers } });
    return { status: response.status, headers: response.headers, body: (await response.json()) as any };
  };
  return {
    get: (path: string, headers = {}) => call(path, {}, headers),
    delete: (path: string) => call(path, { method: "DELETE" }, {}),
    post: (path: string, body: unknown = {}, headers = {}) =>
      call(
        path,
        { method: "POST", body: typeof body === "string" ? body : JSON.stringify(body) },
        { "content-type": "application/json", ...headers },
      ),
    follow: async (path: string, headers = {}) =>
      streamOf(await fetch(url + path, { headers: { ...auth, ...headers } })),
  };
}

/** Reads server-sent events as EventSource does. The last, named `end`, comes as `{ type: "end" }`. */
function streamOf(response: Response) {
  if (!response.ok) throw new Error(`The stream was refused with ${response.status}.`);
  const reader = response
    .body!.pipeThrough(new TextDecoderStream())
    .pipeThrough(new EventSourceParserStream())
    .getReader();
  const self = {
    seen: [] as any[],
    lastId: undefined as string | undefined,
    close: () => reader.cancel(),
    async until(type: string, matches: (event: any) => boolean = () => true): Promise<any> {
      for (;;) {
        const { done, value } = await reader.read();
        if (done) throw new Error(`The stream ended with no ${type}, after ${JSON.stringify(self.seen.at(-1))}`);
        const event = { type: value.event, ...JSON.parse(value.data) };
        self.seen.push(event);
        self.lastId = value.id ?? self.lastId;
        if (event.type === type && matches(event)) return event;
      }
    },
  };
  return self;
}

/**
 * A workflow's id holds across task queues, and tests share users such as `local`. An issuer's users are new.
 * It starts with a dash, as one in 64 of nanoid's do.
 */
export const newId = (): string => `-${randomUUID()}`;

export const at = (id: string, rest = ""): string => `/agents/agent/conversations/${id}${rest}`;
