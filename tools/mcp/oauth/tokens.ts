import { randomUUID } from "node:crypto";
import type { OAuthTokens } from "@modelcontextprotocol/client";
import { untilAborted } from "../../../core/base/abort.ts";
import { nameOf } from "../../../core/base/actor.ts";
import { ConfigError } from "../../../core/base/errors.ts";
import { hashOf } from "../../../core/base/hash.ts";
import type { UserOAuth } from "../../../core/define/oauth.ts";
import type { ConsentNeed } from "../../../core/wire/consent.ts";
import { HOW_TO_MAKE_A_KEY } from "../../../encryption/keys.ts";
import type { Grant, GrantSlot, Grants, Link } from "../../../stores/oauth/grants.ts";
import { McpFailure } from "../failure.ts";
import type { Caller } from "../transport/bearers.ts";
import { discover, type OAuthServer, requestTokens, TokenRefused } from "./authority.ts";
import { scopesIn } from "./challenge.ts";
import { type Challenge, Challenged, ConsentNeeded } from "./errors.ts";
import { type Asker, clientsIdOf, openLink } from "./link.ts";

const MOST_SENDS = 4;
/** A token is renewed when this share of its life is left, or this long if that is less. */
const EARLY = { share: 0.1, ms: 60_000 };

/** Sends a request. A session may belong to the account that opened it, so each `signIn` needs its own connection. */
export type Send<T> = (token: string | undefined, signIn: string | undefined) => Promise<T>;

interface Place {
  slot: GrantSlot;
  /** Drops the clients that were registered with an authorization server. */
  forgetClients?(authorityUrl: string): Promise<void>;
}

/** `isOwn` is set if this very request got the token, so that a newer one would be no better. */
type Held = { grant: Grant | undefined; isOwn?: boolean };

/** One server's OAuth tokens. A worker keeps none in memory if it can store them, so an erasure holds at once. */
export class OAuthTokenSource {
  readonly #name: string;
  readonly #server: OAuthServer;
  readonly #isService: boolean;
  readonly #key: string;
  readonly #inMemory = memorySlot();

  constructor(name: string, server: OAuthServer) {
    const { grant, clientId = "", issuer = "", scopes = [] } = server.oauth;
    this.#name = name;
    this.#server = server;
    this.#isService = grant === "client_credentials";
    this.#key = hashOf(server.url, clientId, issuer, this.#isService && scopes);
  }

  /** With no grant the request goes without a token, since only the server's refusal says what it wants. */
  async request<T>(caller: Caller, signal: AbortSignal, send: Send<T>): Promise<T> {
    const place = await this.#placeOf(caller);
    let held: Held = { grant: await untilAborted(signal, place.slot.read()) };
    for (let sends = 1; ; sends++) {
      const { grant: stored } = held;
      const isDue = stored && !held.isOwn && this.#canRenew(stored) && Date.now() >= (stored.renewAt ?? Infinity);
      if (stored?.code) held = await untilAborted(signal, this.#renew(place, stored));
      // The old token may work a while longer, so an authorization server that is down need not fail the request.
      else if (isDue)
        held = await untilAborted(
          signal,
          this.#renew(place, stored).catch(() => ({ grant: stored })),
        );
      try {
        return await send(held.grant?.accessToken, held.grant?.accessToken && held.grant.signIn);
      } catch (error) {
        if (!(error instanceof Challenged) || sends >= MOST_SENDS) throw error;
        held = await untilAborted(signal, this.#meet(error.challenge, held, { place, caller }));
      }
    }
  }

  /** The link at which the caller signs in. Undefined if they have done so since `need` arose. */
  async link(caller: Caller, need: ConsentNeed, asker: Omit<Asker, "grant">): ReturnType<typeof openLink> {
    if (this.#isService) return undefined;
    const { grants, name } = await this.#grantOf(caller);
    return openLink(this.#server as OAuthServer<UserOAuth>, { grants, need, asker: { ...asker, grant: name } });
  }

  /** The grant to try after a refusal. It throws if there is none. */
  async #meet(
    challenge: Challenge,
    { grant, isOwn }: Held,
    { place, caller }: { place: Place; caller: Caller },
  ): Promise<Held> {
    const { lacksScope, scopes, metadataUrl } = challenge;
    if (lacksScope && grant?.accessToken && scopes.every((scope) => grant.scopes.includes(scope))) {
      throw new McpFailure("refused", "It wants more scopes (HTTP 403), and names none that the token lacks.");
    }
    if (this.#isService) {
      if (isOwn && !lacksScope) throw new McpFailure("unauthorized", "It refused a new token. Check its `oauth`.");
      return this.#renew(place, grant, await this.#serviceGrant(challenge, grant));
    }
    if (grant && !lacksScope && !isOwn && this.#canRenew(grant)) {
      // A grant is of no use once the server has moved to another authorization server, whose old one may be gone.
      const { authority } = await discover(this.#server, metadataUrl).catch(() => grant);
      if (authority.url === grant.authority.url) return this.#renew(place, grant);
    }
    if (caller.actor.id === "anonymous") {
      const fix = "Name the actor, as with `--actor`: all who are anonymous would share one account.";
      throw new ConfigError(`Its users sign in, and this conversation has no user. ${fix}`);
    }
    throw new ConsentNeeded({ server: this.#name, scopes, metadataUrl, signIn: grant?.signIn });
  }

  async #serviceGrant({ lacksScope, scopes: named, metadataUrl }: Challenge, last: Grant | undefined): Promise<Grant> {
    const { authority, scopes: listed } = await discover(this.#server, metadataUrl);
    const first = last?.scopes ?? this.#server.oauth.scopes ?? (named.length > 0 ? named : listed);
    const scopes = [...new Set([...first, ...(lacksScope ? named : [])])];
    return { signIn: last?.signIn ?? randomUUID(), savedAt: 0, authority, scopes };
  }

  #canRenew({ refreshToken }: Grant): boolean {
    return this.#isService || refreshToken !== undefined;
  }

  /** Replaces `stale` once among all workers, since a code, or a refresh token that rotates, works only once. */
  #renew({ slot, forgetClients }: Place, stale: Grant | undefined, wanted = stale as Grant): Promise<Held> {
    const isStale = (grant: Grant | undefined): boolean =>
      grant?.signIn === stale?.signIn && grant?.savedAt === stale?.savedAt;
    return slot.replacing<Held>(stale, {
      async result() {
        const grant = await slot.read();
        return isStale(grant) ? undefined : { grant };
      },
      run: async () => {
        const tokens = await requestTokens(this.#server, wanted).catch(async (error: unknown) => {
          if (this.#isService || !(error instanceof TokenRefused)) throw error;
          // Not every server says `invalid_grant`, so any other refusal ends the grant too.
          if (!["invalid_client", "unauthorized_client"].includes(error.code)) return;
          // A client in the config that is refused is the operator's to fix, and the grant works again after that.
          if (!wanted.client) throw error;
          await forgetClients?.(wanted.authority.url);
        });
        // Meanwhile the actor may have been erased or have signed in again, or a slow worker may have stored tokens.
        const now = await slot.read().catch(() => stale);
        if (tokens ? now?.signIn !== stale?.signIn : !isStale(now)) return { grant: now };
        const earlier = tokens ? undefined : wanted.earlier;
        // The newest copy of a grant must win even if this machine's clock is behind.
        const savedAt = Math.max(Date.now(), (now?.savedAt ?? 0) + 1);
        const grant = { ...(earlier ?? withTokens(wanted, tokens ?? undefined)), savedAt };
        await slot.write(grant);
        return { grant, isOwn: !earlier };
      },
    });
  }

  async #placeOf(caller: Caller): Promise<Place> {
    if (this.#isService && !caller.openGrants) return { slot: this.#inMemory };
    const { grants, name } = await this.#grantOf(caller);
    return {
      slot: grants.slot(this.#isService ? { ...name, actor: undefined } : name),
      forgetClients: (url) => grants.records.remove(clientsIdOf(name.taskQueue, url)),
    };
  }

  async #grantOf({ actor, openGrants }: Caller): Promise<{ grants: Grants; name: Link["grant"] }> {
    if (!openGrants) {
      throw new ConfigError(
        `Its users' tokens are kept sealed, so it needs a worker with OUTLAST_KEYS. ${HOW_TO_MAKE_A_KEY}`,
      );
    }
    const { grants, taskQueue } = await openGrants();
    return { grants, name: { taskQueue, actor: nameOf(actor), server: this.#key } };
  }
}

/** The grant after a token request. With no tokens, it is revoked. */
function withTokens(
  { signIn, authority, client, scopes }: Grant,
  tokens: OAuthTokens | undefined,
): Omit<Grant, "savedAt"> {
  const lifeMs = tokens?.expires_in && tokens.expires_in * 1000;
  return {
    signIn,
    authority,
    client,
    scopes: tokens?.scope ? scopesIn(tokens.scope) : scopes,
    accessToken: tokens?.access_token,
    refreshToken: tokens?.refresh_token || undefined,
    renewAt: lifeMs ? Date.now() + lifeMs - Math.min(lifeMs * EARLY.share, EARLY.ms) : undefined,
  };
}

/** For a service's token in a process that has no key to seal it with. */
function memorySlot(): GrantSlot {
  let kept: Grant | undefined;
  let last: Promise<unknown> = Promise.resolve();
  return {
    read: async () => kept,
    async write(grant) {
      kept = grant;
    },
    replacing(_, { result, run }) {
      const work = last.then(async () => (await result()) ?? run());
      last = work.catch(() => {});
      return work;
    },
  };
}
