import type { Json } from "../base/json.ts";
import type { Duration } from "../base/time.ts";
import type { Request } from "../journal/request.ts";
import type { MaybePromise } from "./tool.ts";

/** The config's `gateway`, which `outlast serve` and `outlast dev` apply. */
export interface GatewayConfig {
  /**
   * The agents that the gateway serves. Any other name gets a 404 and starts nothing, so leave sub-agents out. It is
   * required with `auth`. Default: all of the config's.
   */
  agents?: readonly string[];
  /** What each served agent is for, by its name, in up to 2,000 characters. Signed-in A2A and MCP clients read it. */
  descriptions?: { readonly [agent: string]: string };
  /**
   * An issuer of JWTs, a list of issuers, or your own function. Without it, the gateway serves only its own machine, as
   * one user who may do everything.
   */
  auth?: JwtAuth | readonly JwtAuth[] | Authenticate;
  /** Says whether a user sees and answers the approvals of other users in the same tenant. Default: nobody. */
  isApprover?: (user: GatewayUser) => MaybePromise<boolean>;
  /**
   * Says whether a user settles unknown outcomes and supplies outside results, in their own tenant. Default: nobody.
   */
  isOperator?: (user: GatewayUser) => MaybePromise<boolean>;
  /** Says whether the owner or an approver may give one approval. Default: an approver who is not the owner. */
  mayApprove?: (context: ApprovalContext) => MaybePromise<boolean>;
  /**
   * Whether users see error texts, reasoning, model names, hooks' calls and `temporalUi`. A function decides for each
   * user. Default: `false` with `auth`.
   */
  showInternals?: boolean | ((user: GatewayUser) => MaybePromise<boolean>);
  /**
   * The origins of other sites whose pages may call the gateway, like `https://app.example.com`. There is no wildcard.
   */
  cors?: readonly string[];
  /** Limits on bodies, requests and streams. Default: each limit's own. */
  limits?: GatewayLimits;
  /**
   * The namespace's page in the Temporal UI, for links, like `http://localhost:8233/namespaces/default`. `outlast dev`
   * sets it.
   */
  temporalUi?: string;
}

/** One issuer of bearer tokens. */
export interface JwtAuth {
  /** The issuer's URL, exactly as in a token's `iss`. Auth0's ends in a slash. */
  issuer: string;
  /** One audience or several. A token's `aud` must hold one of them. */
  audience?: string | readonly string[];
  /**
   * Takes the place of `audience` for Cognito's access tokens, which have no `aud`. A token's `client_id` must be one
   * of these, and its `token_use` must be `access`.
   */
  clientId?: string | readonly string[];
  /** Where the issuer's public keys are. It must be https, or on loopback. Default `<issuer>/.well-known/jwks.json`. */
  jwksUrl?: string;
  /**
   * A token with an unknown key makes the gateway fetch the keys again, at most this often. Otherwise it keeps them for
   * 10 minutes. Default `"30s"`.
   */
  jwksCooldown?: Duration;
  /** The accepted signature algorithms: any of the RS, PS and ES families, and `EdDSA`. Default `["RS256"]`. */
  algorithms?: readonly (typeof ALGORITHMS)[number][];
  /** The claim that names the user's tenant, such as `org_id`. A token without it is refused. */
  tenantClaim?: string;
  /** Text that goes before the token's subject in the actor's id. Each issuer in a list needs one. */
  actorPrefix?: string;
  /**
   * The claims that tools get as `actor.claims`, which are kept in history. Functions such as `isApprover` always get
   * every claim.
   */
  claims?: readonly string[];
  /**
   * Whether the user's token is passed, encrypted, to MCP servers with `auth: "actor"`. That needs `OUTLAST_KEYS`,
   * without which `outlast serve` does not start. Default `true`.
   */
  forwardToken?: boolean;
}

/** Your own check, of a session cookie for example. It returns nothing to refuse. */
export type Authenticate = (request: globalThis.Request) => MaybePromise<Identity | undefined | null>;

export interface Identity {
  id: string;
  /** The tenant that the user acts in. Their roles hold in that one only. */
  tenant?: string;
  /** A fixed name for the system that gives out these ids. Set it where gateways with different users share workers. */
  issuer?: string;
  claims?: { [name: string]: Json };
  /** The bearer token for MCP servers with `auth: "actor"`. */
  token?: string;
  /** When the login expires. The user's open streams end at that time. */
  expiresAt?: Date;
}

export interface GatewayUser {
  /** The actor's id. */
  id: string;
  tenant?: string | undefined;
  /** All of the user's verified claims. */
  claims: { [name: string]: Json };
}

export interface ApprovalContext {
  user: GatewayUser;
  /** The id of the actor whose conversation it is. */
  owner: string;
  isOwner: boolean;
  isApprover: boolean;
  agent: string;
  /** If the approver changes the arguments, the policy is asked again with those as `input`. */
  request: Request;
}

export interface GatewayLimits {
  /** The largest request body. Default: 1,048,576, or 18 MB for `/uploads`, `useChat` and AG-UI. */
  bodyBytes?: number;
  /** Requests that each user may make. Default 300. */
  requestsPerMinute?: number;
  /**
   * Messages that each user may send. A retry, an undo, a regeneration, a fork, an import, a rename, a deletion and a
   * wake-up's cancel each count as one. Default 30.
   */
  messagesPerMinute?: number;
  /** Streams that one user may have open. Default 16. */
  streamsPerUser?: number;
  /** Streams that all users together may have open. Default 1,000. */
  streams?: number;
  /** The gateway sends a comment on a quiet stream this often. Default `"15s"`. */
  keepAlive?: Duration;
  /**
   * The gateway drops a client that reads nothing for this long. Behind `fetch`, this applies only to streams. Default
   * `"60s"`.
   */
  stall?: Duration;
}

/** HMAC is left out: a key set is public, so anyone could sign with it. */
export const ALGORITHMS = [
  "RS256",
  "RS384",
  "RS512",
  "PS256",
  "PS384",
  "PS512",
  "ES256",
  "ES384",
  "ES512",
  "EdDSA",
] as const;

export function isLoopbackHost(hostname: string): boolean {
  return /^(localhost|127(\.\d{1,3}){3}|::1|\[::1\]|::ffff:127(\.\d{1,3}){3})$/i.test(hostname);
}

export function jwksUrlOf({ issuer, jwksUrl }: Pick<JwtAuth, "issuer" | "jwksUrl">): string {
  return jwksUrl ?? `${issuer.replace(/\/$/, "")}/.well-known/jwks.json`;
}
