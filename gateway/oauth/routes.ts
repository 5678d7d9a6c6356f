// Where a browser comes back to after its user has signed in to an MCP server.
import { z } from "zod";
import type { SignIn } from "../../client/index.ts";
import type { Caller } from "../auth/caller.ts";
import { refusalOf } from "../refusal.ts";
import { type RouteContext, route } from "../route.ts";
import { outcomeText } from "./outcome.ts";
import { callbackPage } from "./page.ts";

export const CALLBACK_PATH = "/oauth/callback";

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

/** A redirect brings cookies, and no bearer token. A caller who is not known gets a page that asks the chat page. */
export async function serveCallback(
  request: Request,
  context: Context & { callerOf(request: Request): Promise<Caller> },
): Promise<Response> {
  const { options, limiter, callerOf } = context;
  try {
    const caller = await callerOf(request);
    limiter.requests.take(caller);
    return callbackPage(outcomeText(await finishAs(caller, request.url, context)), { status: 200 });
  } catch (error) {
    const refusal = refusalOf(error, { seesInternals: false, log: options.onError });
    const { status } = refusal.toResponse();
    if (status !== 401) return callbackPage(refusal.message, { status });
    const text = "To finish, open the chat page in this browser, sign in there, and then reload this page.";
    return callbackPage(text, { status, relays: true });
  }
}

async function finishAs(caller: Caller, url: string, { options, lists }: Context): Promise<SignIn> {
  // With no `auth` the gateway serves one person, whose conversations on the command line have other actors.
  const { id, tenant, issuer } = caller.actor;
  const actor = options.auth ? { id, tenant, issuer } : "any";
  return options.client.finishSignIn(url, { actor }).finally(() => lists.requestsChanged(caller));
}
