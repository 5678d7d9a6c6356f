import type { ActorOptions } from "../../client/index.ts";
import { ConfigError, UnavailableError } from "../../core/base/errors.ts";
import { hashOf } from "../../core/base/hash.ts";
import { COUNTS } from "../../core/base/sizes.ts";
import { causeOf } from "../../core/base/text.ts";
import type { Authenticate, GatewayUser, JwtAuth } from "../../core/define/gateway.ts";
import type { MaybePromise } from "../../core/define/tool.ts";
import type { ResolvedOptions } from "../options.ts";
import { Refusal } from "../refusal.ts";
import { checkedHandshake, isHandshake } from "./handshake.ts";

/** The identity that a token or the `auth` function vouches for. */
export interface Verified {
  /** With `subject`, it names one person. It may be empty for the user's own `auth` function. */
  issuer: string;
  subject: string;
  actor: ActorOptions;
  claims: GatewayUser["claims"];
  /** In epoch milliseconds. */
  expiresAt?: number | undefined;
}

export interface Caller extends Pick<Verified, "actor" | "expiresAt"> {
  user: GatewayUser;
  /** Goes before each of this caller's ids. No prefix starts with another, so no id reaches another caller's data. */
  prefix: string;
  /** What this person's prefixes start with, in every tenant. */
  person: string;
  /** The claim that names a tenant. */
  tenantClaim: string;
  isApprover: boolean;
  isOperator: boolean;
  seesInternals: boolean;
}

type Verify = (request: Request) => Promise<Verified>;

const LOCAL: Verified = { issuer: "loopback", subject: "local", actor: { id: "local" }, claims: {} };

/** The function that says who is calling, or throws a refusal. */
export function callersOf(options: ResolvedOptions): (request: Request) => Promise<Caller> {
  const verify = verifierOf(options);
  const jwts = typeof options.auth === "object" ? [options.auth].flat() : [];
  return async (request) => {
    const verified = await verify(isHandshake(request) ? checkedHandshake(request, options.cors) : request);
    const { issuer, subject, claims, expiresAt } = verified;
    const jwt = jwts.find((each) => each.issuer === issuer);
    const actor = jwt ? actorOf(verified, jwt) : verified.actor;
    const { id, tenant } = actor;
    const user = { id, tenant, claims };
    const person = `web-${hashOf(issuer, subject)}`;
    const holds = async (rule: boolean | ((user: GatewayUser) => MaybePromise<boolean>) = !options.auth) =>
      (typeof rule === "function" ? await rule(user) : rule) === true;
    return {
      user,
      actor,
      expiresAt,
      prefix: tenant === undefined ? `${person}-` : `${person}.${hashOf(tenant)}-`,
      person,
      tenantClaim: jwt?.tenantClaim ?? "tenant",
      isApprover: await holds(options.isApprover),
      isOperator: await holds(options.isOperator),
      seesInternals: await holds(options.showInternals),
    };
  };
}

/** Gives a caller whose connection is still open the roles and the token that they have `now`. */
export async function refreshCaller(caller: Caller, now: Promise<Caller>): Promise<void> {
  const fresh = await now.catch((error: unknown) => {
    if (error instanceof Refusal) return;
    // The connection still ends, but the client should try again.
    throw new UnavailableError(`The gateway's auth function failed: ${causeOf(error)}`, { cause: error });
  });
  if (fresh?.prefix !== caller.prefix) throw new Refusal("token_expired", "The sign-in has ended. Sign in again.");
  Object.assign(caller, fresh);
}

export function tenantIn(claims: GatewayUser["claims"] | undefined, claim: string): string | undefined {
  const value = claims?.[claim];
  const tenant = Number.isSafeInteger(value) ? String(value) : value;
  return isName(tenant) ? tenant : undefined;
}

/** If a token without the claim were let in, a misspelt `tenantClaim` would put every tenant's users together. */
function actorOf({ actor, issuer, claims }: Verified, { tenantClaim }: JwtAuth): ActorOptions {
  if (tenantClaim === undefined) return { ...actor, issuer };
  const tenant = tenantIn(claims, tenantClaim);
  if (tenant !== undefined) return { ...actor, issuer, tenant };
  throw new Refusal("forbidden", `The token's claim "${tenantClaim}" must name one tenant. Sign in to a tenant.`);
}

function isName(value: unknown): value is string {
  return (
    typeof value === "string" &&
    value.trim() !== "" &&
    value.length <= COUNTS.idLength &&
    !/[\p{Cc}\p{Cs}]/u.test(value)
  );
}

function verifierOf({ auth }: ResolvedOptions): Verify {
  if (!auth) return async () => LOCAL;
  if (typeof auth === "function") return (request) => askUser(auth, request);
  let loaded: Promise<Verify> | undefined;
  return async (request) => {
    loaded ??= import("./jwt.ts").then(({ jwtVerifier }) => jwtVerifier([auth].flat()));
    return (await loaded)(request);
  };
}

async function askUser(authenticate: Authenticate, request: Request): Promise<Verified> {
  const identity = await authenticate(request);
  if (!identity) throw new Refusal("unauthenticated", "Sign in first.");
  const { id, tenant, issuer, claims, token, expiresAt } = identity;
  // Otherwise everyone whose id is missing would be one user.
  if (typeof id !== "string" || id.trim() === "")
    throw new ConfigError("The gateway's auth function must return an id.");
  if (tenant !== undefined && !isName(tenant))
    throw new ConfigError(
      `The gateway's auth function must return a tenant of 1 to ${COUNTS.idLength} characters, or none.`,
    );
  return {
    issuer: issuer ?? "",
    subject: id,
    actor: { id, tenant, issuer, claims, token },
    claims: claims ?? {},
    expiresAt: expiresAt?.getTime(),
  };
}
