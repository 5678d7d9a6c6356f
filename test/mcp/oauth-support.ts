import { createHash, randomUUID } from "node:crypto";
import { createServer, request as httpRequest, type ServerResponse } from "node:http";
import { text } from "node:stream/consumers";
import type { Request, Turn } from "outlast/client";
import { listening } from "../gateway/support.ts";
import type { Defer } from "../support/harness.ts";
import { READ, type Seen, said, startServer } from "./support.ts";

export const REDIRECT = "https://app.example/oauth/callback";

interface Access {
  account: string;
  scopes: string[];
}

const secret = (kind: string) => `MARKER-${kind}-${randomUUID()}`;

/**
 * An MCP server behind a strict authorization server: PKCE, resource indicators, and codes and refresh tokens that
 * work once. `pay` needs the scope `write`. With `listsOpenly`, only calls need a token. With `upstream`, it guards that
 * server, which must keep no sessions.
 */
export async function startProtected(defer: Defer, { listsOpenly = false, host = "127.0.0.1", upstream = "" } = {}) {
  const codes = new Map<string, Access & { challenge: string | null; client: string | null }>();
  const clients = new Map([["service", "MARKER-of-the-service"]]);
  const whoami = (_: unknown, { requestInfo }: any) => {
    const token = requestInfo.headers.authorization.replace("Bearer ", "");
    return said(`${self.access.get(token)?.account} ${token}`);
  };
  const mcp = await startServer(defer, { whoami: { ...READ, run: whoami }, pay: {} });
  const url = mcp.url.replace("127.0.0.1", host);

  function issue(form: URLSearchParams, client: string): [number, object] {
    const [type, code, refreshToken] = ["grant_type", "code", "refresh_token"].map((name) => form.get(name) ?? "");
    const coded = codes.get(code!);
    const challenge = createHash("sha256").update(form.get("code_verifier") ?? "");
    const access = {
      authorization_code: coded?.challenge === challenge.digest("base64url") && coded.client === client && coded,
      refresh_token: self.refresh.get(refreshToken!),
      client_credentials: { account: client, scopes: form.get("scope")?.split(" ") ?? [] },
    }[type!];
    codes.delete(code!);
    self.refresh.delete(refreshToken!);
    self.secrets.push(...form.getAll("code_verifier"));
    if (!access || form.get("resource") !== url) return [400, { error: "invalid_grant", error_description: `${form}` }];
    const tokens = { access_token: secret("access"), refresh_token: secret("refresh") };
    self.access.set(tokens.access_token, access);
    self.refresh.set(tokens.refresh_token, access);
    return [200, { ...tokens, token_type: "Bearer", expires_in: self.expiresIn }];
  }

  const http = createServer(async (request, response) => {
    const [path, body] = [request.url!.split("?")[0], await text(request)];
    const reply = (status: number, json: object) =>
      response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(json));
    if (path === "/resource") return reply(200, { resource: url, authorization_servers: [issuer], ...self.resource });
    if (path === "/.well-known/oauth-authorization-server") {
      const endpoints = ["authorization", "token", "registration"].map((name) => [
        `${name}_endpoint`,
        `${issuer}/${name}`,
      ]);
      const supported = { response_types_supported: ["code"], authorization_response_iss_parameter_supported: true };
      return reply(200, { issuer, ...Object.fromEntries(endpoints), ...supported, ...self.metadata });
    }
    if (path === "/registration") {
      const client = { client_id: randomUUID(), client_secret: secret("client") };
      clients.set(client.client_id, client.client_secret);
      self.asked.push("registration");
      return reply(201, { ...JSON.parse(body), ...client });
    }
    if (path !== "/token") return reply(404, {});
    const form = new URLSearchParams(body);
    self.asked.push(form.get("grant_type")!);
    const [client = "", given] = atob(request.headers.authorization?.replace("Basic ", "") ?? "").split(":");
    if (!given || clients.get(client) !== given)
      return reply(401, { error: "invalid_client", error_description: given });
    await self.beforeToken();
    if (!request.socket.destroyed) reply(...issue(form, client));
  });
  const issuer = (await listening(defer, http)).replace("127.0.0.1", host);

  mcp.intercept = (seen, response) => {
    const { method, bearer, params } = seen;
    const access = self.access.get(bearer ?? "");
    const scope = params?.name === "pay" ? "write" : "read";
    if (access?.scopes.includes(scope) || (listsOpenly && method !== "tools/call"))
      return upstream && forward(upstream, seen, response);
    const error = access ? "insufficient_scope" : "invalid_token";
    const challenge = `Bearer error="${error}", scope="${scope}", resource_metadata="${issuer}/resource"`;
    return response.writeHead(access ? 403 : 401, { "www-authenticate": challenge }).end(`Bad token ${bearer}`);
  };

  const self = {
    url,
    issuer,
    mcp,
    access: new Map<string, Access>(),
    refresh: new Map<string, Access>(),
    /** The grant type of each token request, and "registration" for each of those. */
    asked: [] as string[],
    /** Besides all that starts with MARKER. */
    secrets: [] as string[],
    expiresIn: 3600,
    resource: {},
    metadata: {},
    beforeToken: async (): Promise<unknown> => undefined,
    count: (kind: string) => self.asked.filter((each) => each === kind).length,
    /** Where the browser is sent once it has signed in at the link as `account`, or has refused. */
    visit(link: string | undefined, account: string | false): string {
      const asked = new URL(link!).searchParams;
      const code = secret("code");
      const [challenge, client] = [asked.get("code_challenge"), asked.get("client_id")];
      if (account) codes.set(code, { account, scopes: asked.get("scope")!.split(" "), challenge, client });
      const answer = { ...(account ? { code } : { error: "access_denied" }), state: asked.get("state")!, iss: issuer };
      return `${asked.get("redirect_uri")}?${new URLSearchParams(answer)}`;
    },
  };
  return self;
}

function forward(url: string, { id, method, params, headers }: Seen, response: ServerResponse): unknown {
  if (method === "GET" || method === "DELETE") return response.writeHead(405).end();
  const { host: _, "content-length": __, ...kept } = headers;
  return httpRequest(url, { method: "POST", headers: kept }, (answer) =>
    answer.pipe(response.writeHead(answer.statusCode!, answer.headers)),
  )
    .on("error", () => response.destroy())
    .end(JSON.stringify({ jsonrpc: "2.0", id, method, params }));
}

/** The turn's first request, or with `index` a later one. */
export async function requestIn(turn: Pick<Turn, "events">, index = 0): Promise<Request> {
  let seen = 0;
  for await (const event of turn.events())
    if (event.type === "request_opened" && seen++ === index) return event.request;
  throw new Error("The turn ended with no such request.");
}
