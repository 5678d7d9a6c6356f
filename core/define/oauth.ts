/** How Outlast gets OAuth tokens for an MCP server: from each user's own sign-in, or as a service. */
export type McpOAuth = UserOAuth | ServiceOAuth;

export interface UserOAuth extends OAuthClient {
  /** The default. Each actor signs in, and has a grant of their own. */
  grant?: "authorization_code";
  /** Where the browser goes after a sign-in: the gateway's `/oauth/callback`, or your route that calls `finishSignIn`. */
  redirectUrl: string;
  /** Your client ID metadata document. It is the client's id at an authorization server that supports those. */
  clientMetadataUrl?: string;
  /** The name that users see, if Outlast registers the client. Default `"Outlast"`. */
  clientName?: string;
}

export interface ServiceOAuth extends OAuthClient {
  /** One token serves all actors. It needs `clientSecret` or `privateKey`. */
  grant: "client_credentials";
  clientId: string;
}

export interface OAuthClient {
  /** A client that you have registered. Without one, Outlast registers its own. */
  clientId?: string;
  clientSecret?: string;
  /** Signs a JWT in place of a secret. `pem` is in PKCS #8. */
  privateKey?: { pem: string; algorithm: (typeof KEY_ALGORITHMS)[number] };
  /** The only authorization server to deal with. Default: the one that the MCP server names. */
  issuer?: string;
  /** The scopes to ask for at first. Default: those that the MCP server names. */
  scopes?: readonly string[];
}

export const KEY_ALGORITHMS = [
  "RS256",
  "RS384",
  "RS512",
  "PS256",
  "PS384",
  "PS512",
  "ES256",
  "ES384",
  "ES512",
] as const;
