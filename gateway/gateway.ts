import { setMaxListeners } from "node:events";
import { type IncomingMessage, ServerResponse } from "node:http";
import type { Socket } from "node:net";
import type { Duplex } from "node:stream";
import { getRequestListener } from "@hono/node-server";
import { type Context, Hono } from "hono";
import { cors } from "hono/cors";
import { toMs } from "../core/base/time.ts";
import { AGENT_CARD } from "./a2a/card.ts";
import { A2A_ROUTES } from "./a2a/routes.ts";
import { ShownRequests } from "./a2a/shown.ts";
import { ACP_ROUTES } from "./acp/routes.ts";
import { PastRuns } from "./ag-ui/past-runs.ts";
import { AG_UI_ROUTES } from "./ag-ui/routes.ts";
import { type Caller, callersOf, refreshCaller } from "./auth/caller.ts";
import { checkLoopback, type Peer } from "./auth/loopback.ts";
import { PreTenantConversations } from "./auth/pre-tenant.ts";
import { baseUrlOf } from "./base-url.ts";
import { readJson } from "./body.ts";
import { ACCOUNT_ROUTES } from "./http/account.ts";
import { CONVERSATION_ROUTES } from "./http/conversation.ts";
import { DECISION_ROUTES } from "./http/decisions.ts";
import { FILE_ROUTES } from "./http/files.ts";
import { FOLLOW_UP_ROUTES } from "./http/follow-up.ts";
import { REQUEST_ROUTES } from "./http/requests.ts";
import { REWIND_ROUTES } from "./http/rewind.ts";
import { STATUS_ROUTES } from "./http/status.ts";
import { Limiter } from "./limits.ts";
import { Lists } from "./lists.ts";
import { McpCalls } from "./mcp/calls.ts";
import { MCP_ROUTES, RESOURCE_METADATA } from "./mcp/routes.ts";
import { CALLBACK_PATH, OAUTH_ROUTES, serveCallback } from "./oauth/routes.ts";
import { openApiOf } from "./openapi.ts";
import { type GatewayOptions, type ResolvedOptions, resolveOptions } from "./options.ts";
import { Refusal, refusalOf } from "./refusal.ts";
import { type Arrival, checked, type Route, type RouteContext } from "./route.ts";
import { servePage } from "./serve-page.ts";
import { USE_CHAT_ROUTES } from "./use-chat/routes.ts";

export interface Gateway {
  /** Without `auth` it needs `peer`, to know that the caller is on this machine. */
  fetch(request: Request, peer?: Peer): Promise<Response>;
  /** The same for `node:http`, Express and their kin. */
  listener(request: IncomingMessage, response: ServerResponse): Promise<void>;
  /** For a server with an `upgrade` listener of its own, which then gets every WebSocket in place of `listener`. */
  upgrade(request: IncomingMessage, socket: Duplex, head: Buffer): void;
  /** Ends the open streams and sockets, and refuses new requests, so that a server can close. Turns go on. */
  close(): void;
}

/** Every protocol's routes. Each gets authentication, limits and input checks here, and a place in /openapi.json. */
export const ROUTES: readonly Route[] = [
  ...ACCOUNT_ROUTES,
  ...CONVERSATION_ROUTES,
  ...REWIND_ROUTES,
  ...FOLLOW_UP_ROUTES,
  ...STATUS_ROUTES,
  ...FILE_ROUTES,
  ...REQUEST_ROUTES,
  ...DECISION_ROUTES,
  ...OAUTH_ROUTES,
  ...AG_UI_ROUTES,
  ...USE_CHAT_ROUTES,
  ...ACP_ROUTES,
  ...A2A_ROUTES,
  ...MCP_ROUTES,
];

const PUBLIC_DOCUMENTS = [AGENT_CARD, RESOURCE_METADATA];

type Env = { Bindings: { peer: Peer | undefined }; Variables: { caller?: Caller; route?: Route } };

/** Serves agents over HTTP. It throws a ConfigError that lists every mistake in the options. */
export function createGateway(given: GatewayOptions): Gateway {
  const closing = new AbortController();
  setMaxListeners(0, closing.signal);
  const options = resolveOptions(given);
  const app = appOf(options, closing.signal);
  const fetch: Gateway["fetch"] = async (request, peer) => app.fetch(request, { peer });
  const listener = listenerOf(fetch, toMs(options.limits.stall));
  return {
    fetch,
    listener,
    upgrade: (request, socket, head) => void listener(request, responseOn(request, socket as Socket, head)),
    close: () => closing.abort(new Refusal("unavailable", "This gateway is stopping. Connect again.")),
  };
}

/** The part of a route's context that all requests share. */
export function sharedContextOf(
  options: ResolvedOptions,
  closing: AbortSignal,
): Omit<RouteContext, "caller" | "request" | "baseUrl" | "connection"> {
  return {
    options,
    limiter: new Limiter(options.limits),
    closing,
    lists: new Lists(options, closing),
    pastRuns: new PastRuns(),
    shownRequests: new ShownRequests(),
    mcpCalls: new McpCalls(),
    preTenant: new PreTenantConversations(options.client),
  };
}

function appOf(options: ResolvedOptions, closing: AbortSignal): Hono<Env> {
  const callerOf = callersOf(options);
  const shared = sharedContextOf(options, closing);
  const root = new Hono<Env>();
  root.onError((error, hono) => {
    const seesInternals = hono.get("caller")?.seesInternals ?? false;
    const challenge = hono.get("route")?.challenge?.(arrivalOf(hono, options));
    return refusalOf(error, { seesInternals, log: options.onError }).toResponse(challenge);
  });
  root.notFound(() => new Refusal("not_found", "There is no such route. /openapi.json lists them.").toResponse());
  root.use(addDefaultHeaders);
  if (options.cors) root.use(corsOf(options));
  root.use((hono, next) => {
    if (!options.auth) checkLoopback(hono.req.raw, hono.env.peer, options.cors);
    closing.throwIfAborted();
    return next();
  });

  const app = root.basePath(options.basePath ?? "/");
  for (const path of new Set([options.basePath ?? "/", `${options.basePath ?? ""}/`])) {
    root.get(path, ({ req }) => servePage(req.raw));
  }
  let document: object | undefined;
  app.get("/openapi.json", (hono) => {
    document ??= openApiOf(ROUTES, options);
    return hono.json(document);
  });
  for (const { paths, read } of PUBLIC_DOCUMENTS) {
    app.on("get", paths.map(patternOf), async (hono) => {
      const { raw } = hono.req;
      const caller = !options.auth || raw.headers.has("authorization") ? await callerOf(raw) : undefined;
      const found = read(arrivalOf(hono, options), caller !== undefined);
      return found ? hono.json(found) : hono.notFound();
    });
  }
  app.get(CALLBACK_PATH, ({ req }) => serveCallback(req.raw, { ...shared, callerOf }));
  for (const route of ROUTES) {
    app.on(route.method, patternOf(route.path), async (hono) => {
      hono.set("route", route);
      const caller = await callerOf(hono.req.raw);
      hono.set("caller", caller);
      shared.limiter.requests.take(caller);
      const connection = connectionOf(hono.env.peer);
      const checkCaller =
        typeof options.auth === "function" ? () => refreshCaller(caller, callerOf(hono.req.raw)) : undefined;
      return serve(route, hono, { ...shared, caller, checkCaller, connection, ...arrivalOf(hono, options) });
    });
  }
  return root;
}

function patternOf(path: string): string {
  return path.replace(/\{(\w+)\}/g, ":$1");
}

function arrivalOf({ req, env }: Context<Env>, options: ResolvedOptions): Arrival {
  return { options, request: req.raw, baseUrl: baseUrlOf(req.raw, env.peer, options), agent: req.param("agent") };
}

async function serve(route: Route, { req }: Context, context: RouteContext): Promise<Response> {
  const bodyBytes = route.takesFiles ? context.options.uploadBytes : context.options.limits.bodyBytes;
  const input = {
    params: route.params && checked(route.params, req.param(), "path"),
    query: route.query && checked(route.query, req.query(), "query"),
    body: route.body && checked(route.body, await readJson(req.raw, bodyBytes, { exact: route.exactNumbers }), "body"),
  };
  const reply = await route.handle(input, context);
  // Parsing drops any field that the schema does not list.
  return reply instanceof Response ? reply : Response.json(route.reply.parse(reply));
}

async function addDefaultHeaders(hono: Context, next: () => Promise<void>): Promise<void> {
  await next();
  const { headers } = hono.res;
  headers.set("x-content-type-options", "nosniff");
  if (!headers.has("cache-control")) headers.set("cache-control", "no-store, no-transform");
}

function corsOf({ cors: origins = [], auth }: ResolvedOptions): ReturnType<typeof cors> {
  return cors({
    origin: [...origins],
    allowMethods: ["GET", "POST", "DELETE"],
    exposeHeaders: ["retry-after", "www-authenticate", "mcp-session-id"],
    // Only a custom `auth` function can read cookies.
    credentials: typeof auth === "function",
    maxAge: 600,
  });
}

function listenerOf(fetch: Gateway["fetch"], stallMs: number): Gateway["listener"] {
  return getRequestListener(
    async (request, peer) => {
      const response = await fetch(request, peer);
      // Node would keep an unread reply in memory as long as its connection lasts. Streams have their own stall timer.
      if (!response.headers.get("content-type")?.startsWith("text/event-stream")) peer.outgoing.setTimeout(stallMs);
      return response;
    },
    { overrideGlobalObjects: false },
  );
}

/** Lets an upgrade go through the routes like any request, so that it is refused in the same way. */
function responseOn(request: IncomingMessage, socket: Socket, head: Buffer): ServerResponse {
  // Node no longer handles this socket's errors, and an unhandled one would end the process.
  socket.on("error", () => {}).unshift(head);
  const response = new ServerResponse(request);
  response.shouldKeepAlive = false;
  response.assignSocket(socket);
  return response.on("finish", () => socket.destroySoon());
}

function connectionOf(peer: Peer | undefined): ServerResponse | undefined {
  const { outgoing } = (peer ?? {}) as { outgoing?: ServerResponse };
  return typeof outgoing?.destroy === "function" ? outgoing : undefined;
}
