import { decodeJwt, errors, type JWTPayload, type JWTVerifyGetKey, jwtVerify } from "jose";
import { isToken } from "../../core/base/actor.ts";
import { UnavailableError } from "../../core/base/errors.ts";
import { COUNTS } from "../../core/base/sizes.ts";
import { causeOf } from "../../core/base/text.ts";
import type { JwtAuth } from "../../core/define/gateway.ts";
import { Refusal } from "../refusal.ts";
import type { Verified } from "./caller.ts";
import { issuerKeys } from "./issuer-keys.ts";

/** An issuer's clock may run ahead of ours. Expiry gets no such grace. */
const NOT_BEFORE_GRACE_S = 30;

export function jwtVerifier(issuers: readonly JwtAuth[]): (request: Request) => Promise<Verified> {
  const known = new Map(issuers.map((auth) => [auth.issuer, { auth, keys: issuerKeys(auth) }]));
  return async (request) => {
    const [, token] = /^Bearer +(\S+)$/i.exec(request.headers.get("authorization") ?? "") ?? [];
    if (!isToken(token)) throw new Refusal("unauthenticated", "Send a token, as `Authorization: Bearer <JWT>`.");
    if (token.split(".").length !== 3)
      throw invalid("it is not a signed JWT. Auth0 gives one only if the sign-in names your API as its audience");
    try {
      // The unverified issuer only picks among those configured.
      const { iss = "" } = decodeJwt(token);
      const issuer = known.get(iss);
      if (issuer) return verifiedBy(issuer.auth, token, await claimsOf(token, issuer.auth, issuer.keys));
      if (known.has(`${iss}/`) || known.has(String(iss).replace(/\/$/, "")))
        throw invalid("its issuer differs from the gateway's `issuer` by a slash at its end");
      throw invalid("its issuer is not one that this gateway accepts");
    } catch (error) {
      if (error instanceof Refusal || error instanceof UnavailableError) throw error;
      throw error instanceof errors.JWTExpired ? expired() : invalid(causeOf(error));
    }
  };
}

async function claimsOf(token: string, auth: JwtAuth, keys: JWTVerifyGetKey): Promise<JWTPayload> {
  const algorithms = [...(auth.algorithms ?? ["RS256"])];
  const { payload } = await jwtVerify(token, keys, {
    issuer: auth.issuer,
    audience: auth.audience === undefined ? undefined : [auth.audience].flat(),
    algorithms,
    requiredClaims: ["sub", "exp"],
    clockTolerance: NOT_BEFORE_GRACE_S,
  }).catch((error: unknown) => {
    if (error instanceof errors.JOSEAlgNotAllowed) throw invalid(`it must be signed with ${algorithms.join(" or ")}`);
    if (!(error instanceof errors.JWTClaimValidationFailed && error.claim === "aud")) throw error;
    throw error.reason === "missing"
      ? invalid("it has no audience. For Cognito's access tokens, give the gateway `clientId` in place of `audience`")
      : invalid("it is for another audience. Send an access token for this API, and not an ID token");
  });
  if (Number(payload.exp) * 1000 <= Date.now()) throw expired();
  if (auth.clientId === undefined) return payload;
  if (payload.token_use !== "access") throw invalid("it is not an access token");
  if (![auth.clientId].flat().includes(payload.client_id as string)) throw invalid("it was issued to another client");
  return payload;
}

function verifiedBy(auth: JwtAuth, token: string, payload: JWTPayload): Verified {
  const { sub: subject, exp } = payload;
  const id = `${auth.actorPrefix ?? ""}${subject}`;
  if (typeof subject !== "string" || !subject.trim() || id.length > COUNTS.idLength || /[\p{Cc}\p{Cs}]/u.test(id)) {
    throw invalid(`its subject is not an id of 1 to ${COUNTS.idLength} characters`);
  }
  const claims = payload as Verified["claims"];
  const passed = Object.entries(claims).filter(([name]) => auth.claims?.includes(name));
  const actor = {
    id,
    ...(passed.length > 0 && { claims: Object.fromEntries(passed) }),
    ...(auth.forwardToken !== false && { token }),
  };
  return { issuer: auth.issuer, subject, actor, claims, expiresAt: Number(exp) * 1000 };
}

function invalid(why: string): Refusal {
  return new Refusal("unauthenticated", `The token is refused: ${why}.`);
}

function expired(): Refusal {
  return new Refusal("token_expired", "The token has expired. Send a new one.");
}
