import { createServer } from "node:http";
import { isIPv6 } from "node:net";
import { getRequestListener } from "@hono/node-server";
import { Hono } from "hono";
import { bodyLimit } from "hono/body-limit";
import { cors } from "hono/cors";
import { OutlastError, UnavailableError } from "../../core/base/errors.ts";
import { type Listening, listen } from "../../core/base/listen.ts";
import type { ResolvedSettings } from "../../core/base/settings.ts";
import { causeOf } from "../../core/base/text.ts";
import { parseBody } from "../../gateway/body.ts";
import { Refusal } from "../../gateway/refusal.ts";
import { openStores, type StoreOptions, type Stores } from "../../stores/index.ts";
import { note } from "../output/terminal.ts";
import { type AccessOptions, accessCheck } from "./access.ts";
import { codecRequest, convertRemotely } from "./remote.ts";

const BODY_BYTES = 16 * 1024 ** 2;
const HEADERS = ["content-type", "x-namespace", "authorization", "authorization-extras"];

/** Serves Temporal's codec protocol, through which its UI and its CLI read and write payloads. */
export async function startCodecServer(
  { namespace, storage, keys, encrypt, dataConverter }: ResolvedSettings & Pick<StoreOptions, "dataConverter">,
  options: AccessOptions & { port: number },
): Promise<Listening> {
  const check = accessCheck(options);
  const onWarning = (message: string): void => note(message, "yellow");
  const stores = await openStores({ namespace, storage, keys, encrypt, dataConverter, onWarning, who: "codec server" });
  const app = routes(stores, { namespace, origins: [...(options.origin ?? [])], check });
  const server = createServer(getRequestListener(app.fetch, { overrideGlobalObjects: false }));
  const address = `${isIPv6(options.host) ? `[${options.host}]` : options.host}:${options.port}`;
  const listening = await listen(server, address, "The codec server's address").catch(async (error: unknown) => {
    await stores.close();
    throw error;
  });
  return { url: listening.url, close: () => listening.close().then(stores.close) };
}

function routes(
  stores: Stores,
  { namespace, origins, check }: { namespace: string; origins: string[]; check(request: Request): Promise<void> },
): Hono {
  const tooLarge = (): never => {
    throw new Refusal("too_large", "A request holds at most 16 MB. Send fewer payloads at once.");
  };
  return new Hono()
    .use(async ({ req }, next) => {
      const origin = req.header("origin");
      if (origin === undefined || origins.includes(origin)) return next();
      throw new Refusal("forbidden", "This origin may not call the codec server. Name it with --origin.");
    })
    .use(cors({ origin: origins, credentials: true, allowMethods: ["POST"], allowHeaders: HEADERS, maxAge: 600 }))
    .use(({ req }, next) => check(req.raw).then(next))
    .post(
      "/:action{encode|decode|download}",
      bodyLimit({ maxSize: BODY_BYTES, onError: tooLarge }),
      async (context) => {
        const { req } = context;
        const { data } = codecRequest.safeParse(parseBody(await req.text()));
        if (!data)
          throw new Refusal(
            "invalid_input",
            'Send { "payloads": [{ "metadata": {…}, "data": "<base64>" }] }, with at most 10,000.',
          );
        const keepsClaims = req.param("action") === "decode" && req.query("preserveStorageRefs") === "true";
        const action = req.param("action") === "encode" ? "seal" : keepsClaims ? "open" : "fetch";
        context.header("cache-control", "no-store");
        return context.json(await convertRemotely(stores, { payloads: data.payloads ?? [], action, namespace }));
      },
    )
    .notFound(() => new Refusal("not_found", "POST to /encode, /decode or /download.").toResponse())
    .onError((error) => refusalOf(error).toResponse());
}

function refusalOf(error: Error): Refusal {
  if (error instanceof Refusal) return error;
  if (error instanceof UnavailableError) return new Refusal("unavailable", error.message);
  if (error instanceof OutlastError) return new Refusal("invalid_input", error.message);
  note(`The codec server failed: ${causeOf(error)}`, "red");
  return new Refusal("internal", "The codec server failed. Its log has the cause.");
}
