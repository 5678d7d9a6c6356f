import type { SealedToken } from "../core/token.ts";
import type { Actor } from "../core/tool.ts";
import type { Stores } from "../stores/index.ts";
import type { Caller } from "../tools/mcp/bearers.ts";

/** A token is opened only by a server that asks for it, so an agent without one needs no key. */
export function callerOf({ tokens }: Stores, { actor, token }: { actor: Actor; token?: SealedToken }): Caller {
  return {
    actor,
    openToken:
      token && (() => tokens.open(token.sealed, { root: token.root, actorId: actor.id, tenant: actor.tenant })),
  };
}
