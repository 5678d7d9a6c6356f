import type { Actor } from "./tool.ts";

/** What tells one actor from another. */
export type ActorName = Pick<Actor, "id" | "tenant" | "issuer">;

/**
 * One string for each actor, for keys and hashes. With no tenant and no issuer it is the id, which is what stored
 * hashes were made from. Any other starts with a control character, which no id holds.
 */
export function actorKey({ id, tenant, issuer }: ActorName): string {
  if (tenant === undefined && issuer === undefined) return id;
  return `\u001F${JSON.stringify([id, tenant ?? null, issuer ?? null])}`;
}

export function isSameActor(a: ActorName, b: ActorName): boolean {
  return actorKey(a) === actorKey(b);
}
