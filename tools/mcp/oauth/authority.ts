// Every request to an authorization server. The SDK speaks the protocol, and this file decides where it may go.

import {
  type AddClientAuthentication,
  checkResourceAllowed,
  createPrivateKeyJwtAuth,
  discoverOAuthServerInfo,
  exchangeAuthorization,
  type FetchLike,
  fetchToken,
  type OAuthClientProvider,
  OAuthError,
  type OAuthServerInfo,
  type OAuthTokens,
  refreshAuthorization,
  registerClient,
  resolveClientMetadata,
} from "@modelcontextprotocol/client";
import { fetch, type RequestInit } from "undici";
import { Deadline, timedOut } from "../../../core/base/abort.ts";
import { isToken } from "../../../core/base/actor.ts";
import { causeOf, clip } from "../../../core/base/text.ts";
import { isSafeUrl } from "../../../core/checks/oauth.ts";
import { isLoopbackHost } from "../../../core/define/gateway.ts";
import type { McpOAuth, UserOAuth } from "../../../core/define/oauth.ts";
import type { Authority, Grant, RegisteredClient } from "../../../stores/oauth/grants.ts";
import { McpFailure } from "../failure.ts";
import { withoutSecrets } from "../transport/secrets.ts";
import { openSockets } from "../transport/sockets.ts";

const REQUEST_MS = 10_000;
const MOST_BYTES = 256 * 1024;
const PASSING_ERRORS = ["server_error", "temporarily_unavailable", "too_many_requests"];

export interface OAuthServer<OAuth extends McpOAuth = McpOAuth> {
  url: string;
  oauth: OAuth;
}

export interface Discovery {
  authority: Authority;
  /** All that the authorization server publishes. `authority` keeps only what a token request needs. */
  metadata: OAuthServerInfo["authorizationServerMetadata"];
  /** The scopes that the MCP server lists. */
  scopes: string[];
}

/** The authorization server has refused a token request for good. `code` is OAuth's, such as `invalid_grant`. */
export class TokenRefused extends McpFailure {
  readonly code: string;

  constructor(code: string) {
    super("refused", `Its authorization server refused to give a token (${code}). Check the server's \`oauth\`.`);
    this.code = code;
  }
}

export async function discover(server: OAuthServer, metadataUrl: string | undefined): Promise<Discovery> {
  if (metadataUrl) checkAddress(server, metadataUrl);
  const found = await ask(server, "Its OAuth metadata could not be read", (fetchFn) =>
    discoverOAuthServerInfo(server.url, {
      fetchFn,
      resourceMetadataUrl: metadataUrl ? new URL(metadataUrl) : undefined,
    }),
  );
  const { authorizationServerUrl: url, authorizationServerMetadata: metadata, resourceMetadata } = found;
  const { resource, scopes_supported: scopes = [] } = resourceMetadata ?? {};
  if (resource && !checkResourceAllowed({ requestedResource: server.url, configuredResource: resource })) {
    throw new McpFailure("refused", `Its OAuth metadata is that of another server: ${clip(resource, 200)}`);
  }
  const { issuer = url } = server.oauth;
  if (issuer.replace(/\/$/, "") !== url.replace(/\/$/, "")) {
    throw new McpFailure("refused", `It names an authorization server other than \`oauth.issuer\`: ${clip(url, 200)}`);
  }
  checkAddress(server, metadata?.token_endpoint ?? url);
  const kept = metadata && {
    issuer: metadata.issuer,
    authorization_endpoint: metadata.authorization_endpoint,
    token_endpoint: metadata.token_endpoint,
    response_types_supported: metadata.response_types_supported,
    token_endpoint_auth_methods_supported: metadata.token_endpoint_auth_methods_supported,
    authorization_response_iss_parameter_supported: metadata.authorization_response_iss_parameter_supported,
  };
  return { authority: { url, metadata: kept, resource }, metadata, scopes };
}

/** Registers a client (RFC 7591). `expiresAt` is when its secret does, in epoch milliseconds. */
export async function register(
  server: OAuthServer<UserOAuth>,
  { authority, metadata, scopes }: Discovery,
): Promise<{ client: RegisteredClient; expiresAt: number }> {
  if (metadata && !metadata.registration_endpoint) {
    throw new McpFailure("refused", "Its authorization server registers no clients. Give the server `oauth.clientId`.");
  }
  const { redirectUrl, clientName = "Outlast" } = server.oauth;
  const given = { client_name: clientName, redirect_uris: [redirectUrl], response_types: ["code"] };
  const clientMetadata = resolveClientMetadata({ redirectUrl, clientMetadata: given });
  const { client_id, client_secret, token_endpoint_auth_method, client_secret_expires_at } = await ask(
    server,
    "Its authorization server did not register a client",
    (fetchFn) =>
      registerClient(authority.url, { metadata, clientMetadata, scope: scopes.join(" ") || undefined, fetchFn }),
  );
  const expiresAt = client_secret_expires_at ? client_secret_expires_at * 1000 : Infinity;
  return { client: { client_id, client_secret, token_endpoint_auth_method }, expiresAt };
}

/** Gets tokens for a service's credentials, or else for the grant's code, or else for its refresh token. */
export async function requestTokens(server: OAuthServer, grant: Grant): Promise<OAuthTokens> {
  const { grant: type, clientId = "", clientSecret, privateKey } = server.oauth;
  const { authority, code, refreshToken = "", scopes } = grant;
  const clientInformation = grant.client ?? { client_id: clientId, client_secret: clientSecret };
  const addClientAuthentication: AddClientAuthentication | undefined =
    privateKey &&
    createPrivateKeyJwtAuth({
      issuer: clientId,
      subject: clientId,
      privateKey: privateKey.pem,
      alg: privateKey.algorithm,
    });
  const send = (fetchFn: FetchLike): Promise<OAuthTokens> => {
    const { url, ...about } = authority;
    const options = { ...about, clientInformation, addClientAuthentication, fetchFn };
    if (code) {
      const { value: authorizationCode, verifier: codeVerifier, redirectUrl: redirectUri, iss } = code;
      return exchangeAuthorization(url, { ...options, authorizationCode, codeVerifier, redirectUri, iss });
    }
    if (type !== "client_credentials") return refreshAuthorization(url, { ...options, refreshToken });
    const form = new URLSearchParams({ grant_type: type, ...(scopes.length > 0 && { scope: scopes.join(" ") }) });
    const provider: Partial<OAuthClientProvider> = {
      clientMetadata: { redirect_uris: [] },
      clientInformation: () => clientInformation,
      prepareTokenRequest: () => form,
      addClientAuthentication,
    };
    return fetchToken(provider as OAuthClientProvider, url, options);
  };
  const tokens = await ask(server, "Its authorization server gave no token", (fetchFn) =>
    // The text of any other error may quote the request or the answer, so only an OAuth error's code is passed on.
    send(fetchFn).catch((error: unknown) => {
      if (error instanceof McpFailure) throw error;
      if (!(error instanceof OAuthError)) throw new Error("its answer or `oauth.privateKey` could not be read.");
      const secrets = [code?.value, code?.verifier, refreshToken, clientInformation.client_secret];
      const said = clip(withoutSecrets(String(error.code), secrets), 60);
      throw PASSING_ERRORS.includes(said)
        ? new McpFailure("unsent", `Its authorization server failed (${said}).`)
        : new TokenRefused(said);
    }),
  );
  if (isToken(tokens.access_token) && /^bearer$/i.test(tokens.token_type)) return tokens;
  throw new McpFailure("refused", "Its authorization server gave a token that is not a bearer token.");
}

/** An address that a server hands over must be https. Only a server on this machine may name one on this machine. */
export function checkAddress(server: OAuthServer, address: string): void {
  const isLocal = (url: string): boolean => {
    const host = new URL(url).hostname.replace(/\.$/, "");
    return isLoopbackHost(host) || /\.localhost$|^0\.0\.0\.0$|^\[::(ffff:(7f\w\w:\w+|0:0))?\]$/.test(host);
  };
  if (isSafeUrl(address) && (!isLocal(address) || isLocal(server.url))) return;
  const rule = "It must be https, and on this machine only if the server is";
  throw new McpFailure("refused", `It names an address that OAuth may not use. ${rule}: ${clip(address, 200)}`);
}

/** Runs a step of the SDK's within one time limit. It takes no caller's signal: a cancel could lose a new token. */
async function ask<T>(server: OAuthServer, problem: string, step: (fetchFn: FetchLike) => Promise<T>): Promise<T> {
  // Discovery takes a request that failed for metadata that is not there, and would go on to a guess.
  let failed: McpFailure | undefined;
  const dispatcher = openSockets();
  const deadline = new Deadline().in(REQUEST_MS, () => timedOut(`no answer within ${REQUEST_MS / 1000} s.`));
  const fetchFn: FetchLike = async (url, init) => {
    try {
      if (failed) throw failed;
      checkAddress(server, String(url));
      return await fetchWhole(url, { ...(init as RequestInit), signal: deadline.signal, dispatcher });
    } catch (error) {
      failed ??= error instanceof McpFailure ? error : new McpFailure("unsent", `${problem}: ${causeOf(error)}`);
      throw failed;
    }
  };
  try {
    return await deadline.run(() => step(fetchFn));
  } catch (error) {
    if (error instanceof McpFailure) throw error;
    throw (
      failed ?? new McpFailure(deadline.signal.aborted ? "unsent" : "refused", `${problem}: ${causeOf(error, 300)}`)
    );
  } finally {
    await dispatcher.destroy();
  }
}

async function fetchWhole(url: string | URL, init: RequestInit): Promise<Response> {
  // The SDK follows a redirect itself, and only within one origin.
  const { status, headers, body } = await fetch(url, { ...init, redirect: "manual" });
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of body ?? []) {
    bytes += chunk.length;
    if (bytes > MOST_BYTES) throw new Error("its answer is too large.");
    chunks.push(chunk);
  }
  if (status === 429 || status >= 500) throw new Error(`HTTP ${status}.`);
  return new Response(bytes > 0 ? Buffer.concat(chunks) : null, { status, headers: [...headers] });
}
