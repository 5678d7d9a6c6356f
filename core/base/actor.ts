import type { Actor } from "../define/tool.ts";

/** The fields that identify an actor. */
export type ActorName = Pick<Actor, "id" | "tenant" | "issuer">;

/**
 * One string for each actor, for keys and hashes. With no tenant and no issuer it is the id, which is what stored
 * hashes were made from. Any other starts with a control character, which no id holds.
 */
export function actorKey({ id, tenant, issuer }: ActorName): string {
  if (tenant === undefined && issuer === undefined) return id;
  return `\u001F${JSON.stringify([id, tenant ?? null, issuer ?? null])}`;
}

/** The actor without its claims. */
export function nameOf({ id, tenant, issuer }: ActorName): ActorName {
  return { id, tenant, issuer };
}

export function actorIn({ actor: id, tenant, issuer }: ActorFields): ActorName {
  return { id, tenant, issuer };
}

export function isSameActor(a: ActorName, b: ActorName): boolean {
  return actorKey(a) === actorKey(b);
}

/**
 * Whether `sender` may go on with the conversation of `owner`. An issuer counts only if both name one: a conversation
 * may be older than issuers, and a service that writes into a gateway user's conversation need not know theirs.
 */
export function isOwner(owner: ActorName, sender: ActorName): boolean {
  const { issuer = sender.issuer } = owner;
  return owner.id === sender.id && owner.tenant === sender.tenant && issuer === (sender.issuer ?? issuer);
}

/** The owner after a message from `sender`, which replaces the claims and never takes away a tenant or an issuer. */
export function renewed(owner: Actor | undefined, sender: Actor): Actor {
  return { ...sender, tenant: sender.tenant ?? owner?.tenant, issuer: sender.issuer ?? owner?.issuer };
}

/** Checks an actor that did not come through our client, since any Temporal client can send one. */
export function isActor(actor: Partial<Actor> | undefined): actor is Actor {
  const { id, tenant = "", issuer = "" } = actor ?? {};
  return [id, tenant, issuer].every((part) => typeof part === "string");
}

/** An actor as records and lists name it: the id under `actor`, beside the tenant and the issuer. */
export interface ActorFields extends Omit<ActorName, "id"> {
  actor: string;
}

export function actorFields({ id, tenant, issuer }: ActorName): ActorFields {
  return { actor: id, tenant, issuer };
}

/** Whether a listed entry passes a filter. A filter with an id and no tenant matches only the actor with no tenant. */
export function matchesActor(entry: Partial<ActorFields>, filter: Partial<ActorFields>): boolean {
  const { actor, tenant, issuer = entry.issuer } = filter;
  if (issuer !== entry.issuer) return false;
  if (actor === undefined) return tenant === undefined || tenant === entry.tenant;
  return actor === entry.actor && tenant === entry.tenant;
}

export function actorLabel({ id, tenant }: ActorName): string {
  return tenant === undefined ? id : `${id} of ${tenant}`;
}

/** An actor's token as Temporal holds it. Only a worker with the key can open it. */
export interface SealedToken {
  sealed: string;
  /** The conversation that it was sent to. Work that this conversation starts opens it under the same id. */
  root: string;
}

const TOKEN_LENGTH = 16 * 1024;

/** The length of the longest sealed token: the token, its key's id, its nonce and its tag, in base64. */
export const SEALED_LENGTH = 22 * 1024;

export const TOKEN_RULE = `1 to ${TOKEN_LENGTH} printable ASCII characters, with no spaces and without the word "Bearer"`;

/** Whether a token can go into an HTTP header unchanged. */
export function isToken(value: unknown): value is string {
  return typeof value === "string" && value.length <= TOKEN_LENGTH && /^[\x21-\x7e]+$/.test(value);
}
