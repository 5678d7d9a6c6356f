// Tokens and key sets in the shapes that these pages give:
// https://auth0.com/docs/secure/tokens/access-tokens/access-token-profiles
// https://auth0.com/docs/secure/tokens/json-web-tokens/json-web-key-set-properties
// https://docs.aws.amazon.com/cognito/latest/developerguide/amazon-cognito-user-pools-using-the-access-token.html
import { randomBytes, randomUUID, X509Certificate } from "node:crypto";
import { createServer } from "node:http";
import { EncryptJWT, importPKCS8, SignJWT } from "jose";
import { generate } from "selfsigned";
import { expect } from "vitest";
import { type Defer, test } from "../support/harness.ts";
import { seconds } from "./issuer.ts";
import { at, listening, serveGateway } from "./support.ts";

const API = "https://agents.example.com";

async function newKey() {
  const made = await generate([{ name: "commonName", value: "example.eu.auth0.com" }], { keySize: 2048 });
  const certificate = new X509Certificate(made.cert);
  const privateKey = await importPKCS8(made.private, "RS256");
  return {
    jwk: { ...certificate.publicKey.export({ format: "jwk" }), use: "sig" },
    chain: {
      x5c: [certificate.raw.toString("base64")],
      x5t: Buffer.from(certificate.fingerprint.replaceAll(":", ""), "hex").toString("base64url"),
    },
    sign: (header: object, claims: object) =>
      new SignJWT({ iat: Math.floor(seconds(0)), exp: Math.floor(seconds(3600)), ...claims })
        .setProtectedHeader({ alg: "RS256", ...header })
        .sign(privateKey),
  };
}

const keys = Promise.all([newKey(), newKey()]);

/** Publishes a key set under an issuer's path, and gives the issuer. */
async function publish(defer: Defer, path: string, set: object[]): Promise<string> {
  const server = createServer(({ url }, response) => {
    if (url !== `${path.replace(/\/$/, "")}/.well-known/jwks.json`) return void response.writeHead(404).end();
    response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify({ keys: set }));
  });
  return (await listening(defer, server)) + path;
}

test("Auth0's access tokens pass in both profiles, and its other tokens are refused with the fix", async ({
  start,
  defer,
}) => {
  const [{ client }, [current, next]] = await Promise.all([start(), keys]);
  // A tenant publishes its next key too, and may leave `alg` out.
  const issuer = await publish(defer, "/", [
    { ...current.jwk, ...current.chain, alg: "RS256", kid: current.chain.x5t },
    { ...next.jwk, ...next.chain, kid: next.chain.x5t },
  ]);
  const web = await serveGateway(defer, {
    client,
    auth: { issuer, audience: API, tenantClaim: "org_id", claims: ["https://example.com/plan"], forwardToken: false },
    isApprover: ({ claims }) => Array.isArray(claims.permissions) && claims.permissions.includes("approve:refunds"),
  });
  const sub = `auth0|${randomBytes(12).toString("hex")}`;
  const common = { iss: issuer, sub, aud: [API, `${issuer}userinfo`], scope: "openid profile", org_id: "org_9ybsU1dN" };
  const token = (claims: object) =>
    current.sign({ typ: "JWT", kid: current.chain.x5t }, { ...common, azp: "app", ...claims });
  const me = async (made: string | Promise<string>) => (await web.as(await made).get("/me")).body;

  const rfc9068 = next.sign({ typ: "at+jwt", kid: next.chain.x5t }, { ...common, client_id: "app", jti: "73Wakr" });
  expect(await me(rfc9068)).toMatchObject({ id: sub, tenant: "org_9ybsU1dN", isApprover: false });
  expect(await me(token({ permissions: ["approve:refunds"] }))).toMatchObject({ id: sub, isApprover: true });
  expect((await me(token({ sub: "app@clients", aud: API, gty: "client-credentials" }))).id).toBe("app@clients");

  const first = web.as(await token({ "https://example.com/plan": "gold" }));
  const { workflowId } = (await first.post(at("trip", "/messages"), { text: "Hi.", messageId: "m" })).body;
  expect((await web.as(await rfc9068).get(at("trip", "/messages/m"))).body.text).toBe("Done.");
  expect(await client.conversationOf(workflowId).actor()).toMatchObject({
    id: sub,
    claims: { "https://example.com/plan": "gold" },
  });

  const encrypted = new EncryptJWT({}).setProtectedHeader({ alg: "dir", enc: "A256GCM", iss: issuer });
  for (const [made, why] of [
    [encrypted.encrypt(randomBytes(32)), /not a signed JWT.*audience/],
    [randomBytes(24).toString("base64url"), /not a signed JWT.*audience/],
    [token({ aud: "app", nonce: "n", scope: undefined }), /another audience.*not an ID token/],
    [token({ aud: `${issuer}api/v2/` }), /another audience/],
    [token({ iss: issuer.slice(0, -1) }), /slash at its end/],
    [token({ org_id: undefined }), /"org_id" must name one tenant/],
    [new SignJWT(common).setProtectedHeader({ alg: "HS256", typ: "JWT" }).sign(randomBytes(32)), /signed with RS256/],
  ] as const) {
    expect((await me(made)).error.message).toMatch(why);
  }
  expect(web.errors).toEqual([]);
});

test("Cognito's access tokens pass by their client, and its ID tokens only by their audience", async ({
  world,
  defer,
}) => {
  const [{ client }, [accessKey, idKey]] = await Promise.all([world(), keys]);
  // A pool has one key for each kind of token.
  const issuer = await publish(defer, "/us-east-1_Example12", [
    { ...idKey.jwk, alg: "RS256", kid: "1234example=" },
    { ...accessKey.jwk, alg: "RS256", kid: "5678/ex+ample=" },
  ]);
  const [sub, app] = [randomUUID(), "1example23456789"];
  const common = { sub, iss: issuer, "cognito:groups": ["operators"], origin_jti: randomUUID(), jti: randomUUID() };
  const access = (claims = {}) =>
    accessKey.sign(
      { kid: "5678/ex+ample=" },
      { ...common, version: 2, client_id: app, token_use: "access", scope: "openid", username: "ann", ...claims },
    );
  const id = idKey.sign(
    { kid: "1234example=" },
    { ...common, aud: app, token_use: "id", "cognito:username": "ann", "custom:tenant": "acme" },
  );
  const meAt = async (auth: object) => {
    const { as } = await serveGateway(defer, {
      client,
      auth: { issuer, ...auth },
      isOperator: ({ claims }) => [claims["cognito:groups"]].flat().includes("operators"),
    });
    return async (made: Promise<string>) => (await as(await made).get("/me")).body;
  };

  const byClient = await meAt({ clientId: app });
  expect(await byClient(access())).toMatchObject({ id: sub, isOperator: true });
  const machine = access({ sub: app, username: undefined, "cognito:groups": undefined, scope: "agents/chat" });
  expect(await byClient(machine)).toMatchObject({ id: app, isOperator: false });
  expect((await byClient(id)).error.message).toMatch(/not an access token/);
  expect((await byClient(access({ client_id: "other" }))).error.message).toMatch(/another client/);
  expect((await byClient(access({ iss: `${issuer}3` }))).error.message).toMatch(/issuer is not one/);

  const byAudience = await meAt({ audience: app, tenantClaim: "custom:tenant" });
  expect(await byAudience(id)).toMatchObject({ id: sub, tenant: "acme" });
  expect((await byAudience(access())).error.message).toMatch(/no audience.*clientId/);
});
