import { z } from "zod";
import { isJsonObject } from "../base/json.ts";
import { SERVER_WIDE } from "../define/mcp.ts";
import { isSafeUrl, oauthOption, SAFE_URL_RULE } from "./oauth.ts";
import { countOption, durationOption, durationUpTo, functionOption, optionsObject, timeoutOption } from "./options.ts";

const HEADER_NAME = /^[\w!#$%&'*+.^`|~-]+$/;
const names = z.array(z.string().min(1)).optional();
const inject = z.record(z.string(), functionOption).optional();
const text = z.string().refine((value) => !value.includes("\0"), "expected text with no NUL character");

/** Picks the check for a server, by its transport. `tool` is the shape of a tool's own options. */
export function mcpServerCheck(
  tool: Record<string, z.ZodType>,
  checkTogether: (options: Record<string, unknown>, context: z.RefinementCtx) => void,
): (server: unknown) => z.ZodType {
  const optional = (keys: readonly string[]): z.ZodRawShape =>
    Object.fromEntries(keys.map((key) => [key, (tool[key] as z.ZodType).optional()]));
  const overridable = Object.keys(tool).filter((key) => !["input", "hidden", "inline", "browser", "run"].includes(key));
  const common = {
    required: z.boolean().optional(),
    hide: names,
    only: names,
    inject,
    defaults: optionsObject(optional(SERVER_WIDE)).optional(),
    tools: z
      .record(z.string(), optionsObject({ ...optional(overridable), inject }).superRefine(checkTogether))
      .optional(),
    elicitation: z.enum(["ask", "decline", "defaults"]).optional(),
    protocol: z.enum(["2025-11-25", "2026-07-28"]).optional(),
    listTimeout: durationUpTo("60s").optional(),
    listCache: durationOption.optional(),
    shared: z.boolean().optional(),
    maxConnections: countOption.optional(),
    idleTimeout: timeoutOption.optional(),
  };
  const [http, stdio] = [httpServer(common), stdioServer(common)];
  const neither = z.never({
    error: "expected { url } for a server over HTTP, or { command, args } for one over stdio",
  });
  return (server) => (!isJsonObject(server) ? neither : "url" in server ? http : "command" in server ? stdio : neither);
}

// No message here shows a value, since any of them may hold a secret.
function httpServer(common: z.ZodRawShape & { shared: z.ZodOptional<z.ZodBoolean> }): z.ZodType {
  return optionsObject({
    url: z.custom<string>(isEndpoint, "expected an http:// or https:// URL, with no user or password in it"),
    headers: z.record(z.string(), z.string().regex(/^[\t\x20-\x7e]*$/, "expected one line of ASCII")).optional(),
    auth: z.literal("actor").optional(),
    oauth: oauthOption.optional(),
    ...common,
  }).superRefine(({ url, auth, oauth, shared, headers = {} }, context) => {
    const refuse = (path: string[], message: string): void => context.addIssue({ code: "custom", path, message });
    if (auth && shared) refuse(["shared"], 'actors cannot share a connection that has auth: "actor"');
    if (oauth && auth) refuse(["auth"], "`oauth` gives the token. Remove one.");
    if (oauth && !isSafeUrl(url)) refuse(["url"], `OAuth tokens go only to ${SAFE_URL_RULE}`);
    if (oauth && oauth.grant !== "client_credentials" && shared)
      refuse(["shared"], "actors cannot share a connection to a server that each of them signs in to");
    for (const name of Object.keys(headers)) {
      if (oauth && /^authorization$/i.test(name)) refuse(["headers", name], "`oauth` sets this. Remove one.");
      if (!HEADER_NAME.test(name)) refuse(["headers"], "a header's name has no spaces and no colon");
      if (auth && /^authorization$/i.test(name)) refuse(["headers", name], 'auth: "actor" sets this. Remove one.');
    }
  });
}

function stdioServer(common: z.ZodRawShape): z.ZodType {
  return optionsObject({
    command: text.min(1),
    args: z.array(text).optional(),
    env: z.record(text, text).optional(),
    cwd: text.min(1).optional(),
    ...common,
  });
}

/** Also matches a pattern, since the URL parser accepts "localhost:8000" as a scheme and a path. */
function isEndpoint(url: unknown): boolean {
  return typeof url === "string" && /^https?:\/\/[^\s/@?#]+([/?#]|$)/i.test(url) && URL.canParse(url);
}
