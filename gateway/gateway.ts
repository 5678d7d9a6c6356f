import { setMaxListeners } from "node:events";
import type { IncomingMessage, ServerResponse } from "node:http";
import { type Context, Hono } from "hono";
import { cors } from "hono/cors";
import { toMs } from "../core/base/time.ts";
import { type Caller, callersOf } from "./auth/caller.ts";
import { EarlierConversations } from "./auth/earlier.ts";
import { checkLoopback, type Peer } from "./auth/loopback.ts";
import { readJson } from "./body.ts";
import { ROUTES } from "./http/index.ts";
import { openApiOf } from "./http/openapi.ts";
import { Counters } from "./limits.ts";
import { connectionOf, listenerOf } from "./listener.ts";
import { Lists } from "./lists.ts";
import { type GatewayOptions, type ResolvedOptions, resolveOptions } from "./options.ts";
import { Refusal, refusalOf } from "./refusal.ts";
import { checked, type Route, type Visit } from "./route.ts";
import { servePage } from "./serve-page.ts";

export interface Gateway {
  /** Without `auth` it needs `peer`, to know that the caller is on this machine. */
  fetch(request: Request, peer?: Peer): Promise<Response>;
  /** The same for `node:http`, Express and their kin. */
  listener(request: IncomingMessage, response: ServerResponse): Promise<void>;
  /** Ends the open streams and refuses new requests, so that a server can close. Turns go on. */
  close(): void;
}

type Env = { Bindings: { peer: Peer | undefined }; Variables: { caller?: Caller } };

/** Serves agents over HTTP. It throws a ConfigError that lists every mistake in the options. */
export function createGateway(given: GatewayOptions): Gateway {
  const closing = new AbortController();
  setMaxListeners(0, closing.signal);
  const options = resolveOptions(given);
  const app = appOf(options, closing.signal);
  const fetch: Gateway["fetch"] = async (request, peer) => app.fetch(request, { peer });
  return {
    fetch,
    listener: listenerOf(fetch, toMs(options.limits.stall)),
    close: () => closing.abort(new Refusal("unavailable", "This gateway is stopping. Connect again.")),
  };
}

function appOf(options: ResolvedOptions, closing: AbortSignal): Hono<Env> {
  const callerOf = callersOf(options);
  const counters = new Counters(options.limits);
  const shared = {
    options,
    counters,
    closing,
    lists: new Lists(options, closing),
    earlier: new EarlierConversations(options.client),
  };
  const root = new Hono<Env>();
  root.onError((error, context) => {
    const seesInternals = context.get("caller")?.seesInternals ?? false;
    return refusalOf(error, { seesInternals, log: options.onError }).toResponse();
  });
  root.notFound(() => new Refusal("not_found", "There is no such route. /openapi.json lists them.").toResponse());
  root.use(plainHeaders);
  if (options.cors) root.use(corsOf(options));
  root.use((context, next) => {
    if (!options.auth) checkLoopback(context.req.raw, context.env.peer, options.cors);
    closing.throwIfAborted();
    return next();
  });

  const app = root.basePath(options.basePath ?? "/");
  for (const path of new Set([options.basePath ?? "/", `${options.basePath ?? ""}/`])) {
    root.get(path, ({ req }) => servePage(req.raw));
  }
  let document: object | undefined;
  app.get("/openapi.json", (context) => {
    document ??= openApiOf(ROUTES, options);
    return context.json(document);
  });
  for (const route of ROUTES) {
    app.on(route.method, route.path.replace(/\{(\w+)\}/g, ":$1"), async (context) => {
      const caller = await callerOf(context.req.raw);
      context.set("caller", caller);
      counters.requests.take(caller);
      const connection = connectionOf(context.env.peer);
      return serve(route, context, { ...shared, caller, connection, request: context.req.raw });
    });
  }
  return root;
}

async function serve(route: Route, { req }: Context, visit: Visit): Promise<Response> {
  const { bodyBytes } = visit.options.limits;
  const input = {
    params: route.params && checked(route.params, req.param(), "path"),
    query: route.query && checked(route.query, req.query(), "query"),
    body: route.body && checked(route.body, await readJson(req.raw, bodyBytes, { exact: route.exactNumbers }), "body"),
  };
  const reply = await route.handle(input, visit);
  // Parsing drops any field that the schema does not list.
  return reply instanceof Response ? reply : Response.json(route.reply.parse(reply));
}

async function plainHeaders(context: Context, next: () => Promise<void>): Promise<void> {
  await next();
  const { headers } = context.res;
  headers.set("x-content-type-options", "nosniff");
  if (!headers.has("cache-control")) headers.set("cache-control", "no-store, no-transform");
}

function corsOf({ cors: origins = [], auth }: ResolvedOptions): ReturnType<typeof cors> {
  return cors({
    origin: [...origins],
    allowMethods: ["GET", "POST", "DELETE"],
    exposeHeaders: ["retry-after"],
    // Only the user's own check can have a use for cookies.
    credentials: typeof auth === "function",
    maxAge: 600,
  });
}
