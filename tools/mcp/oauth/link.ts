import { startAuthorization } from "@modelcontextprotocol/client";
import { hashOf } from "../../../core/base/hash.ts";
import { causeOf } from "../../../core/base/text.ts";
import type { UserOAuth } from "../../../core/define/oauth.ts";
import type { ConsentNeed } from "../../../core/wire/consent.ts";
import type { Grant, Grants, Link, RegisteredClient } from "../../../stores/oauth/grants.ts";
import { OAUTH_PREFIX } from "../../../stores/oauth/records.ts";
import { McpFailure } from "../failure.ts";
import { checkAddress, type Discovery, discover, type OAuthServer, register } from "./authority.ts";

/** An authorization server may forget a client, and only the user's browser would hear of that. */
const REUSE_CLIENT_MS = 24 * 3_600_000;
const LONGEST_LINK = 8000;

/** The request that is to show a link. */
export type Asker = Pick<Link, "grant" | "workflowId" | "requestId" | "expiresAt">;

interface Registration {
  client: RegisteredClient;
  until: number;
  /** A hash of the redirect URL, the name and the scopes that it was registered with. */
  about: string;
}

/** Makes a sign-in link, and stores what its callback needs. Undefined if the actor has signed in meanwhile. */
export async function openLink(
  server: OAuthServer<UserOAuth>,
  { grants, need, asker }: { grants: Grants; need: ConsentNeed; asker: Asker },
): Promise<{ url: string; scopes: string[] } | undefined> {
  const { clientId, redirectUrl } = server.oauth;
  const slot = grants.slot(asker.grant);
  const found = await discover(server, need.metadataUrl);
  const { authority, metadata } = found;
  const scopes = scopesFor(server.oauth, { need, found, earlier: await slot.read() });
  const client = clientId ? undefined : await clientFor(server, grants, { ...found, scopes, asker });
  const state = grants.newState(asker.grant);
  const { authorizationUrl, codeVerifier: verifier } = await startAuthorization(authority.url, {
    metadata,
    clientInformation: client ?? { client_id: clientId as string },
    redirectUrl,
    scope: scopes.join(" "),
    state,
    resource: authority.resource,
  }).catch((error: unknown) => {
    throw new McpFailure("refused", causeOf(error));
  });
  const url = authorizationUrl.href;
  checkAddress(server, url);
  if (url.length > LONGEST_LINK) throw new McpFailure("refused", "Its sign-in link is too long. Set `oauth.scopes`.");
  await grants.addLink({ ...asker, state, server: need.server, authority, client, scopes, verifier, redirectUrl });
  // A callback stores its grant before it reads the links, so either it sees this link or this sees its grant.
  const now = await slot.read();
  return now && now.signIn !== need.signIn ? undefined : { url, scopes };
}

/** A new grant replaces the last, so it asks for the scopes of that one too. */
function scopesFor(
  { scopes: configured }: UserOAuth,
  { need, found, earlier }: { need: ConsentNeed; found: Discovery; earlier: Grant | undefined },
): string[] {
  const kept = earlier?.authority.url === found.authority.url ? earlier.scopes : [];
  const asked = [...(configured ?? []), ...kept, ...(configured && !earlier ? [] : need.scopes)];
  const scopes = asked.length > 0 || configured ? asked : found.scopes;
  // Without this one, an OpenID provider gives no refresh token, and an unattended run would soon have no access.
  const isOffline = scopes.length > 0 && found.metadata?.scopes_supported?.includes("offline_access");
  return [...new Set([...scopes, ...(isOffline ? ["offline_access"] : [])])];
}

/** All actors share a registered client. Each grant has a copy, so a later registration leaves it working. */
async function clientFor(
  server: OAuthServer<UserOAuth>,
  { records }: Grants,
  { asker, ...found }: Discovery & { asker: Asker },
): Promise<RegisteredClient> {
  const { clientMetadataUrl, redirectUrl, clientName = "" } = server.oauth;
  if (clientMetadataUrl && found.metadata?.client_id_metadata_document_supported)
    return { client_id: clientMetadataUrl };
  const id = clientsIdOf(asker.grant.taskQueue, found.authority.url);
  const about = hashOf(redirectUrl, clientName, found.scopes);
  const current = (await records.read<Registration>(id)).filter(({ until }) => Date.now() < until);
  const known = current.find((each) => each.about === about);
  if (known) return known.client;
  const { client, expiresAt } = await register(server, found);
  const registration: Registration = { client, about, until: Math.min(expiresAt, Date.now() + REUSE_CLIENT_MS) };
  // Starting the record anew drops the registrations that have run out.
  if (current.length === 0) await records.remove(id);
  await records.append(id, registration);
  return client;
}

/** The record of the clients that a task queue has registered with an authorization server. */
export function clientsIdOf(taskQueue: string, authorityUrl: string): string {
  return `${OAUTH_PREFIX}clients/${hashOf(taskQueue, authorityUrl)}`;
}
