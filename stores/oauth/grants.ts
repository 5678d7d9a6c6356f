// What OAuth keeps in Temporal: grants, the sign-in links that are open, and the clients that Outlast has registered.
import { randomBytes } from "node:crypto";
import type { ActorName } from "../../core/base/actor.ts";
import { hashOf } from "../../core/base/hash.ts";
import type { Names } from "../../encryption/names.ts";
import { type ExclusiveWork, OAUTH_PREFIX, type SealedRecords } from "./records.ts";

/** An actor has this many open links for a server. With one more, only the newer half go on working. */
const MOST_LINKS = 200;
const STATE = /^([\da-f]{32})\.([\da-f]{32})\.([\da-f]{32})\.[\w-]{22}$/;

/** Whose a grant is, and what for. A service's has no actor. */
export interface GrantName {
  taskQueue: string;
  actor?: ActorName | undefined;
  /** Stands for the MCP server and the client. */
  server: string;
}

/** The authorization server that gave a grant. The grant's code and refresh token are sent nowhere else. */
export interface Authority {
  url: string;
  /** Unset for a server of 2025-03-26 that publishes none. */
  metadata?: AuthorityMetadata | undefined;
  /** The resource indicator of RFC 8707. */
  resource?: string | undefined;
}

export type AuthorityMetadata = {
  issuer: string;
  authorization_endpoint: string;
  token_endpoint: string;
  response_types_supported: string[];
  token_endpoint_auth_methods_supported?: string[];
  authorization_response_iss_parameter_supported?: boolean;
};

export interface RegisteredClient {
  client_id: string;
  client_secret?: string;
  token_endpoint_auth_method?: string;
}

/** A grant with no code and no token is one that the authorization server has revoked. */
export interface Grant {
  /** Names the sign-in that it came from. A refresh keeps it. */
  signIn: string;
  savedAt: number;
  authority: Authority;
  /** Unset if the config names the client. */
  client?: RegisteredClient | undefined;
  scopes: string[];
  /** What the callback brought, until a worker has exchanged it for tokens. */
  code?: { value: string; verifier: string; redirectUrl: string; iss: string | undefined } | undefined;
  /** With `code`: the grant that it replaces, which holds again if the code is refused. */
  earlier?: Grant | undefined;
  accessToken?: string | undefined;
  refreshToken?: string | undefined;
  /** Shortly before the access token expires, in epoch milliseconds. */
  renewAt?: number | undefined;
}

/** A sign-in link that a request shows, with all that its callback needs. */
export interface Link extends Pick<Grant, "authority" | "client" | "scopes"> {
  state: string;
  grant: GrantName & { actor: ActorName };
  /** The MCP server's name in the config. */
  server: string;
  verifier: string;
  redirectUrl: string;
  expiresAt: number;
  workflowId: string;
  requestId: string;
}

/** Where one grant is kept. */
export interface GrantSlot {
  read(): Promise<Grant | undefined>;
  write(grant: Grant): Promise<void>;
  /** Of all who would replace this same `grant`, one does, and the others get its result. */
  replacing<T>(grant: Grant | undefined, work: ExclusiveWork<T>): Promise<T>;
}

export class Grants {
  readonly records: SealedRecords;
  readonly #names: Names;

  constructor(records: SealedRecords, names: Names) {
    this.records = records;
    this.#names = names;
  }

  /** Under encryption a grant has one id for each key. It is written under this process's, and read under all. */
  slot(name: GrantName): GrantSlot {
    const { records } = this;
    const ids = this.#idsOf(name);
    const [own = "", ...others] = ids;
    const held = new Set<string>();
    return {
      async read() {
        const found = await Promise.all(ids.map((id) => records.read<Grant>(id)));
        for (const [index, id] of ids.entries()) if (found[index]?.length) held.add(id);
        return found.flat().sort((a, b) => b.savedAt - a.savedAt)[0];
      },
      async write(grant) {
        await records.write(own, grant);
        await Promise.all(others.filter((id) => held.delete(id)).map((id) => records.remove(id)));
      },
      replacing: (grant, work) => records.exclusively(grant ? hashOf(grant.signIn, grant.savedAt) : hashOf(own), work),
    };
  }

  /** OAuth's `state` for a new link. It says where the link is kept, and ends with 128 random bits. */
  newState(name: GrantName): string {
    const [own = ""] = this.#idsOf(name);
    return [...own.slice(OAUTH_PREFIX.length).split("/"), randomBytes(16).toString("base64url")].join(".");
  }

  async addLink(link: Link): Promise<void> {
    const id = linksIdOf(link.state) as string;
    const earlier = await this.records.read<Link>(id);
    const open = earlier.filter(isOpen);
    if (earlier.length >= MOST_LINKS || (earlier.length > 0 && open.length === 0)) {
      await this.records.remove(id);
      for (const each of open.slice(-MOST_LINKS / 2)) await this.records.append(id, each);
    }
    await this.records.append(id, link);
  }

  /** The open links of the same actor and server as the link with this state. */
  async linksBeside(state: string): Promise<Link[]> {
    const id = linksIdOf(state);
    return id ? (await this.records.read<Link>(id)).filter(isOpen) : [];
  }

  /** Ends all of those links. */
  closeLinks(state: string): Promise<void> {
    return this.records.remove(linksIdOf(state) as string);
  }

  #idsOf({ taskQueue, actor = { id: "" }, server }: GrantName): string[] {
    const servers = this.#names.of("oauth server", taskQueue, actor.id, server);
    const prefixes = grantPrefixesOf(this.#names, taskQueue, { ...actor, issuer: actor.issuer ?? "" });
    return prefixes.map((prefix, index) => prefix + servers[index]);
  }
}

/** What the workflow ids of an actor's grants and links start with, under each key. With no issuer, any issuer's. */
export function grantPrefixesOf(names: Names, taskQueue: string, { id, tenant, issuer }: ActorName): string[] {
  const person = [taskQueue, id, tenant ?? null];
  const issuers = issuer === undefined ? [] : names.of("oauth issuer", ...person, issuer);
  return names
    .of("oauth", ...person)
    .map((name, index) => `${OAUTH_PREFIX}${[name, ...issuers.slice(index, index + 1)].join("/")}/`);
}

function linksIdOf(state: string): string | undefined {
  const parts = STATE.exec(state)?.slice(1);
  return parts && `${OAUTH_PREFIX}${parts.join("/")}/links`;
}

function isOpen({ expiresAt }: Link): boolean {
  return Date.now() < expiresAt;
}
