import type { ActorOptions } from "../client/index.ts";
import { ConfigError } from "../core/errors.ts";
import type { Authenticate, GatewayUser } from "../core/gateway.ts";
import { hashOf } from "../core/hash.ts";
import type { MaybePromise } from "../core/tool.ts";
import type { ResolvedOptions } from "./options.ts";
import { Refusal } from "./refusal.ts";

/** Whom a request was shown to come from. */
export interface Verified {
  /** With `subject`, it names one person. Empty for the user's own `auth` function. */
  issuer: string;
  subject: string;
  actor: ActorOptions;
  claims: GatewayUser["claims"];
  /** In epoch milliseconds. */
  expiresAt?: number | undefined;
}

export interface Caller extends Pick<Verified, "actor" | "expiresAt"> {
  user: GatewayUser;
  /** Goes before each of this caller's ids. Its length is fixed, so no id can lead into another's. */
  prefix: string;
  isApprover: boolean;
  isOperator: boolean;
  seesInternals: boolean;
}

type Verify = (request: Request) => Promise<Verified>;

const LOCAL: Verified = { issuer: "loopback", subject: "local", actor: { id: "local" }, claims: {} };

/** The function that says who is calling, or throws a refusal. */
export function callersOf(options: ResolvedOptions): (request: Request) => Promise<Caller> {
  const verify = verifierOf(options);
  return async (request) => {
    const { issuer, subject, actor, claims, expiresAt } = await verify(request);
    const user = { id: actor.id, claims };
    const holds = async (rule: boolean | ((user: GatewayUser) => MaybePromise<boolean>) = !options.auth) =>
      (typeof rule === "function" ? await rule(user) : rule) === true;
    return {
      user,
      actor,
      expiresAt,
      prefix: `web-${hashOf(issuer, subject)}-`,
      isApprover: await holds(options.isApprover),
      isOperator: await holds(options.isOperator),
      seesInternals: await holds(options.showInternals),
    };
  };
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
  const { id, claims, token, expiresAt } = identity;
  // Otherwise everyone whose id is missing would be one user.
  if (typeof id !== "string" || id.trim() === "")
    throw new ConfigError("The gateway's auth function must return an id.");
  return {
    issuer: "",
    subject: id,
    actor: { id, claims, token },
    claims: claims ?? {},
    expiresAt: expiresAt?.getTime(),
  };
}
