import { request as httpRequest } from "node:http";
import { SignJWT, UnsecuredJWT } from "jose";
import { bedrock, defineConfig } from "outlast";
import { createGateway } from "outlast/gateway";
import { expect } from "vitest";
import { CLAUDE, test } from "../support/harness.ts";
import { seconds, startIssuer } from "./issuer.ts";
import { at, serveGateway } from "./support.ts";

test("only a current token of a known issuer, for this audience, passes", async ({ world, defer }) => {
  const [{ client }, auth0, cognito, stranger] = await Promise.all([
    world(),
    startIssuer(defer),
    startIssuer(defer, "RS256"),
    startIssuer(defer),
  ]);
  const pool = cognito.issuer.slice(0, -1);
  const web = await serveGateway(defer, {
    client,
    auth: [
      { ...auth0.auth, actorPrefix: "a:" },
      { issuer: pool, clientId: "app", actorPrefix: "c:" },
    ],
  });
  const access = (claims = {}) =>
    cognito.token("ann", { iss: pool, aud: undefined, client_id: "app", token_use: "access", ...claims });
  const me = async (token: string | Promise<string>) => (await web.as(await token).get("/me")).body;

  expect(await me(auth0.token("ann", { nbf: seconds(5) }))).toEqual({
    id: "a:ann",
    authenticated: true,
    isApprover: false,
    isOperator: false,
  });
  expect((await me(access())).id).toBe("c:ann");

  const claims = { iss: auth0.issuer, aud: "agents", sub: "ann", exp: seconds(60) };
  const refused = {
    "no JWT": "abc",
    "another audience": auth0.token("ann", { aud: "billing" }),
    "no audience": auth0.token("ann", { aud: undefined }),
    "an issuer without its slash": auth0.token("ann", { iss: auth0.issuer.slice(0, -1) }),
    "an unknown issuer": stranger.token("ann"),
    "another's key": stranger.token("ann", { iss: auth0.issuer }),
    "the other issuer's key": cognito.token("ann", { iss: auth0.issuer }),
    "no signature": new UnsecuredJWT(claims).encode(),
    "the public key as a secret": new SignJWT(claims)
      .setProtectedHeader({ alg: "HS256", kid: "k0" })
      .sign(Buffer.from(JSON.stringify(auth0.jwk()))),
    "no expiry": auth0.token("ann", { exp: undefined }),
    "not yet valid": auth0.token("ann", { nbf: seconds(300) }),
    "no subject": auth0.token(undefined),
    "a blank subject": auth0.token(" "),
    "a subject that is no string": auth0.token(7),
    "an id token": access({ token_use: "id" }),
    "another client's": access({ client_id: "other" }),
  };
  for (const [name, token] of Object.entries(refused))
    expect((await me(token)).error?.code, name).toBe("unauthenticated");
  for (const ago of [-1, -300])
    expect((await me(auth0.token("ann", { exp: seconds(ago) }))).error.code).toBe("token_expired");
  expect([auth0.state.fetches, stranger.state.fetches]).toEqual([1, 0]);

  const { body: document } = await web.get("/openapi.json");
  expect(document.components.securitySchemes.jwt.scheme).toBe("bearer");
  for (const [path, methods] of Object.entries<object>(document.paths)) {
    const filled = path.replace(/\{\w+\}/g, "agent");
    const { status, headers } = await web[Object.keys(methods)[0] as "get" | "post" | "delete"](filled);
    expect([path, status, headers.get("www-authenticate")?.split(" ")[0]]).toEqual([path, 401, "Bearer"]);
  }
  expect(web.errors).toEqual([]);
});

test("a new key is fetched, keys that cannot be are an outage, and a stream ends with its token", async ({
  world,
  defer,
}) => {
  const [{ client }, idp] = await Promise.all([world(), startIssuer(defer)]);
  const web = await serveGateway(defer, { client, auth: { ...idp.auth, jwksCooldown: "1ms" } });
  const old = web.as(await idp.token("ann"));
  idp.state.down = true;
  expect(await old.get("/me")).toMatchObject({
    status: 503,
    body: { error: { message: "The service is not answering. Try again." } },
  });
  expect(String(web.errors)).toContain(`The keys at ${idp.issuer}.well-known/jwks.json cannot be read`);
  idp.state.down = false;
  expect((await old.get("/me")).body.id).toBe("ann");

  await idp.rotate();
  const renewed = web.as(await idp.token("ann"));
  await expect.poll(async () => (await renewed.get("/me")).status).toBe(200);
  expect((await old.get("/me")).status).toBe(401);

  // On a busy machine a short token may expire before its stream opens.
  for (let life = 0.3; ; life *= 2) {
    const stream = await web
      .as(await idp.token("ann", { exp: seconds(life) }))
      .follow(at("c", "/events"))
      .catch(() => {});
    if (!stream) continue;
    expect(await stream.until("end")).toMatchObject({ code: "token_expired" });
    break;
  }
});

test("without authentication, only this machine and the gateway's own pages are served", async ({ world, defer }) => {
  const { client } = await world();
  const web = await serveGateway(defer, { client, cors: ["http://localhost:5173"], basePath: "/chat" });
  // fetch sets some of these headers itself.
  const statusWith = (headers: Record<string, string>) =>
    new Promise((resolve) =>
      httpRequest(`${web.url}/chat/me`, { headers }, (response) => resolve(response.resume().statusCode)).end(),
    );

  for (const headers of [
    {},
    { origin: web.url },
    { host: "localhost:1", origin: "http://localhost:1" },
    { host: "[::1]:1" },
    { "sec-fetch-site": "cross-site", "sec-fetch-dest": "document" },
  ]) {
    expect(await statusWith(headers as any), JSON.stringify(headers)).toBe(200);
  }
  for (const headers of [
    { origin: "https://site.example" },
    { origin: "http://localhost:3000" },
    { origin: "null" },
    { host: "site.example", origin: "http://site.example" },
    { host: "127.0.0.1.site.example" },
    { "x-forwarded-for": "203.0.113.7" },
    { "sec-fetch-site": "cross-site", "sec-fetch-dest": "image" },
  ]) {
    expect(await statusWith(headers as any), JSON.stringify(headers)).toBe(403);
  }

  const mounted = (peer?: any) => web.gateway.fetch(new Request("http://localhost/chat/me"), peer);
  expect((await mounted({ remoteAddress: "::ffff:127.0.0.1" })).status).toBe(200);
  expect((await mounted({ remoteAddress: "203.0.113.7" })).status).toBe(403);
  expect(await (await mounted()).text()).toContain("Pass { remoteAddress } to fetch");
  expect((await web.get("/me")).status).toBe(404);

  const allowed = async (origin: string, method: string, path: string) => {
    const headers = {
      origin,
      "access-control-request-method": "POST",
      "access-control-request-headers": "content-type",
    };
    return (await fetch(`${web.url}/chat${path}`, { method, headers })).headers.get("access-control-allow-origin");
  };
  expect(await allowed("http://localhost:5173", "OPTIONS", at("c", "/messages"))).toBe("http://localhost:5173");
  expect(await allowed("http://localhost:5173", "GET", "/nothing")).toBe("http://localhost:5173");
  expect(await allowed("http://localhost:5173", "GET", "/conversations?limit=0")).toBe("http://localhost:5173");
  expect(await allowed("https://site.example", "OPTIONS", at("c", "/messages"))).toBeNull();
});

test("an auth function that names nobody lets nobody in, and unsafe options are refused", async ({ world, defer }) => {
  const { client } = await world();
  const web = await serveGateway(defer, { client, auth: ({ headers }) => JSON.parse(headers.get("cookie") ?? "null") });
  expect((await web.get("/me")).status).toBe(401);
  expect((await web.get("/me", { cookie: '{"id":"ann"}' })).body.id).toBe("ann");
  expect((await web.get("/me", { cookie: "{}" })).body.error.message).toBe(
    "The gateway failed. Its log has the cause.",
  );
  expect(String(web.errors)).toContain("must return an id");

  const [one, two] = ["https://one.example/", "https://two.example/"].map((issuer) => ({ issuer, audience: "agents" }));
  for (const [options, message] of [
    [{ agents: undefined }, "createGateway.agents: expected the names"],
    [{ auth: { issuer: one!.issuer } }, "set either audience or"],
    [{ auth: { ...one, algorithms: ["HS256"] } }, "auth.algorithms.0"],
    [{ auth: { ...one, issuer: "http://one.example/" } }, "must come over https"],
    [{ auth: [one, two] }, "give each issuer an actorPrefix"],
    [
      {
        auth: [
          { ...one, actorPrefix: "a" },
          { ...two, actorPrefix: "ab" },
        ],
      },
      "give each issuer an actorPrefix",
    ],
    [{ auth: null }, "createGateway.auth"],
    [{ cors: ["*"] }, "expected an origin"],
    [{ limits: { rate: 1 } }, 'unknown option "rate"'],
  ] as const) {
    expect(() => createGateway({ client, agents: ["agent"], ...(options as object) })).toThrow(message);
  }
  const agents = { helper: { model: bedrock(CLAUDE) } };
  expect(() => defineConfig({ agents, gateway: { auth: one! } })).toThrow("with auth, name the agents");
  expect(() => defineConfig({ agents, gateway: { agents: ["helpre"] } })).toThrow('there is no agent "helpre"');
});
