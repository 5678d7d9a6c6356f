import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { exportJWK, generateKeyPair, SignJWT } from "jose";
import type { Defer } from "../support/harness.ts";
import { listening } from "./support.ts";

/** An identity provider in Auth0's style. ES256 keys cost far less to make than RSA's. */
export async function startIssuer(defer: Defer, alg: "RS256" | "ES256" = "ES256") {
  const newKey = async (kid: string) => {
    const { publicKey, privateKey } = await generateKeyPair(alg);
    return { kid, privateKey, jwk: { ...(await exportJWK(publicKey)), kid, alg, use: "sig" } };
  };
  let key = await newKey("k0");
  const state = { down: false, retryAfter: "", fetches: 0 };
  // A port may come round again, and its users would then have an earlier test's conversations.
  const path = `/${randomUUID()}/`;
  const server = createServer((request, response) => {
    state.fetches += 1;
    if (state.retryAfter) return void response.writeHead(429, { "retry-after": state.retryAfter }).end();
    if (state.down || request.url !== `${path}.well-known/jwks.json`) return void response.writeHead(500).end();
    response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify({ keys: [key.jwk] }));
  });
  const issuer = (await listening(defer, server)) + path;
  return {
    state,
    issuer,
    auth: { issuer, audience: "agents", algorithms: [alg] },
    jwk: () => key.jwk,
    async rotate() {
      key = await newKey(`${key.kid}+`);
    },
    token: (sub: unknown, claims: Record<string, unknown> = {}) =>
      new SignJWT({ iss: issuer, aud: ["agents", `${issuer}userinfo`], exp: seconds(600), sub, ...claims } as any)
        .setProtectedHeader({ alg, kid: key.kid })
        .sign(key.privateKey),
  };
}

export const seconds = (fromNow: number): number => Date.now() / 1000 + fromNow;
