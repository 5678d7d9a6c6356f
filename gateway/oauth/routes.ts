// Where a browser comes back to after its user has signed in to an MCP server.
import { createHash } from "node:crypto";
import { z } from "zod";
import type { SignIn } from "../../client/index.ts";
import type { Caller } from "../auth/caller.ts";
import { refusalOf } from "../refusal.ts";
import { type RouteContext, route } from "../route.ts";
import { outcomeText } from "./outcome.ts";
import { callbackPage } from "./page.ts";

export const CALLBACK_PATH = "/oauth/callback";

/** All callers who are not known share one user's limit. */
const VISITORS = { prefix: "visitors" };

type Context = Pick<RouteContext, "options" | "limiter" | "lists">;

const finish = route({
  name: "finishSignIn",
  method: "post",
  path: CALLBACK_PATH,
  summary: "Finishes your sign-in to an MCP server. A browser that is sent here with GET does the same.",
  body: z.strictObject({ url: z.string().describe("The address that the browser came back to, with its query.") }),
  reply: z.object({ server: z.string(), granted: z.boolean() }),
  handle: ({ body }, context) => finishAs(context.caller, body.url, context),
});

export const OAUTH_ROUTES = [finish];

/** A redirect brings cookies, and no bearer token, so the gateway may not know whose browser this is. */
export async function serveCallback(
  request: Request,
  context: Context & { callerOf(request: Request): Promise<Caller> },
): Promise<Response> {
  const { options, limiter, callerOf } = context;
  const refuse = (error: unknown, relays = false): Response => {
    const refusal = refusalOf(error, { seesInternals: false, log: options.onError });
    return callbackPage(refusal.message, { status: refusal.toResponse().status, relays });
  };
  try {
    const caller = await callerOf(request);
    limiter.requests.take(caller);
    return callbackPage(outcomeText(await finishAs(caller, request.url, context)), { status: 200 });
  } catch (error) {
    const refused = refuse(error);
    if (refused.status !== 401) return refused;
    return serveVisitor(request.url, context).catch((thrown: unknown) => refuse(thrown, true));
  }
}

/** Someone may have been sent another user's link, so an account is connected only once they have seen whose it is. */
async function serveVisitor(url: string, { options: { client }, limiter }: Context): Promise<Response> {
  limiter.requests.take(VISITORS);
  const { server, actor } = await client.describeSignIn(url);
  const query = new URL(url).searchParams;
  // Only the browser that has signed in knows the code, so nobody else can confirm in its place.
  const proof = createHash("sha256")
    .update(query.get("code") ?? "")
    .digest("base64url");
  if (!query.get("code") || query.get("confirm") === proof)
    return callbackPage(outcomeText(await client.finishSignIn(url, { actor })), { status: 200 });
  query.set("confirm", proof);
  const user = `"${actor.id}"${actor.tenant === undefined ? "" : ` of "${actor.tenant}"`}`;
  const text = `This lets the user ${user} act with your ${server} account. Go on only if that is you, and you took the link from your own conversation. If someone sent it to you, close this tab.`;
  return callbackPage(text, { status: 200, relays: true, confirms: query });
}

async function finishAs(caller: Caller, url: string, { options, lists }: Context): Promise<SignIn> {
  // With no `auth` the gateway serves one person, whose conversations on the command line have other actors.
  const { id, tenant, issuer } = caller.actor;
  const actor = options.auth ? { id, tenant, issuer } : "any";
  return options.client.finishSignIn(url, { actor }).finally(() => lists.requestsChanged(caller));
}
