import type { Json } from "../base/json.ts";
import type { Duration } from "../base/time.ts";
import type { Request } from "../journal/request.ts";
import type { MaybePromise } from "./tool.ts";

/** The config's `gateway`, which `outlast serve` and `outlast dev` apply. */
export interface GatewayConfig {
  /** The agents that are served. Without `auth`, the default is all of the config's. */
  agents?: readonly string[];
  /** What each agent is for, by its name, for A2A and MCP clients. It is public. */
  descriptions?: { readonly [agent: string]: string };
  /** How users are authenticated. Without it, only this machine is served, as one user who may do everything. */
  auth?: JwtAuth | readonly JwtAuth[] | Authenticate;
  /** Who sees and answers the approvals of other users' conversations, in their own tenant. Default: nobody. */
  isApprover?: (user: GatewayUser) => MaybePromise<boolean>;
  /** Who settles unknown outcomes and supplies outside results, in their own tenant. Default: nobody. */
  isOperator?: (user: GatewayUser) => MaybePromise<boolean>;
  /** Whether the owner or an approver may answer this approval. Default: only an approver who is not the owner. */
  mayApprove?: (context: ApprovalContext) => MaybePromise<boolean>;
  /** Who is shown error texts, reasoning, model names, hooks' calls and `temporalUi`. Default: nobody, with `auth`. */
  showInternals?: boolean | ((user: GatewayUser) => MaybePromise<boolean>);
  /** The origins of other sites whose pages may call, like `https://app.example.com`. */
  cors?: readonly string[];
  limits?: GatewayLimits;
  /** The namespace's page in the Temporal UI, like `http://localhost:8233/namespaces/default`. */
  temporalUi?: string;
}

/** One issuer of bearer tokens. */
export interface JwtAuth {
  /** Exactly as in the tokens' `iss`. Auth0's ends in a slash. */
  issuer: string;
  /** A token's `aud` must hold one of these. */
  audience?: string | readonly string[];
  /** In place of `audience`, for Cognito's access tokens: `client_id` must be one of them, and `token_use` be `access`. */
  clientId?: string | readonly string[];
  /** Where the issuer's public keys are. Default: `.well-known/jwks.json` under the issuer. */
  jwksUrl?: string;
  /** The least time between two fetches of the keys for a token whose key is unknown. Default `"30s"`. */
  jwksCooldown?: Duration;
  /** The signature algorithms that are accepted. Default `["RS256"]`. */
  algorithms?: readonly (typeof ALGORITHMS)[number][];
  /** The claim that names the user's tenant, such as `org_id`. A token without it is refused. */
  tenantClaim?: string;
  /** Goes before the subject in the actor's id. Needed in a list of issuers. */
  actorPrefix?: string;
  /** The claims that tools get as `actor.claims`. Default: none. */
  claims?: readonly string[];
  /** Whether the user's token is passed, encrypted, to MCP servers with `auth: "actor"`. Default true. */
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
  /** The largest request body. Default 1,048,576. */
  bodyBytes?: number;
  /** For each user. Default 300. */
  requestsPerMinute?: number;
  /** For each user. Default 30. */
  messagesPerMinute?: number;
  /** Event streams that one user may have open. Default 16. */
  streamsPerUser?: number;
  /** Event streams that all users together may have open. Default 1,000. */
  streams?: number;
  /** A quiet stream gets a comment this often. Default `"15s"`. */
  keepAlive?: Duration;
  /** A stream whose client reads nothing for this long is closed. Default `"60s"`. */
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
