// Where a browser comes back to after its user has signed in to an MCP server.
import { z } from "zod";
import type { SignIn } from "../../client/index.ts";
import type { Caller } from "../auth/caller.ts";
import { refusalOf } from "../refusal.ts";
import { type RouteContext, route } from "../route.ts";
import { outcomeText } from "./outcome.ts";
import { callbackPage, visitorPage } from "./page.ts";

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
  const refuse = (error: unknown): Response => {
    const refusal = refusalOf(error, { seesInternals: false, log: options.onError });
    return callbackPage(refusal.message, refusal.toResponse().status);
  };
  try {
    const caller = await callerOf(request);
    limiter.requests.take(caller);
    return callbackPage(outcomeText(await finishAs(caller, request.url, context)), 200);
  } catch (error) {
    const refused = refuse(error);
    if (refused.status !== 401) return refused;
    return serveVisitor(request.url, context).catch(refuse);
  }
}

/** A visitor may have been sent another user's link, so their code connects nothing until they prove who they are. */
async function serveVisitor(url: string, { options: { client }, limiter }: Context): Promise<Response> {
  if (new URL(url).searchParams.get("code")) return visitorPage();
  // With no code the sign-in was refused, which gives nobody an account.
  limiter.requests.take(VISITORS);
  return callbackPage(outcomeText(await client.finishSignIn(url, { actor: "any" })), 200);
}

async function finishAs(caller: Caller, url: string, { options, lists }: Context): Promise<SignIn> {
  // With no `auth` the gateway serves one person, whose conversations on the command line have other actors.
  const { id, tenant, issuer } = caller.actor;
  const actor = options.auth ? { id, tenant, issuer } : "any";
  return options.client.finishSignIn(url, { actor }).finally(() => lists.requestsChanged(caller));
}
