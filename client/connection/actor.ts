import { z } from "zod";
import { isToken, TOKEN_RULE } from "../../core/base/actor.ts";
import { jsonBytes } from "../../core/base/json.ts";
import { SIZES } from "../../core/base/sizes.ts";
import { formatBytes } from "../../core/base/text.ts";
import { jsonObject } from "../../core/checks/input-schemas.ts";
import { optionsObject } from "../../core/checks/options.ts";
import type { Actor, MaybePromise } from "../../core/define/tool.ts";
import type { Message } from "../../core/wire/conversation.ts";
import { idInput, invalidInput } from "./input.ts";
import type { Address } from "./link.ts";

/** An actor as the caller names it. Tools, hooks and policies get it without the token. */
export interface ActorOptions extends Actor {
  /** The bearer for MCP servers with `auth: "actor"`. A function is asked for each message. */
  token?: string | (() => MaybePromise<string | undefined>) | undefined;
}

export const ANONYMOUS: Actor = { id: "anonymous" };

export const issuerInput = z.string().min(1).max(2000);

export const actorInput = optionsObject({
  id: idInput,
  tenant: idInput.optional(),
  issuer: issuerInput.optional(),
  claims: jsonObject.optional(),
  token: z
    .custom<ActorOptions["token"]>((token) => isToken(token) || typeof token === "function", `expected ${TOKEN_RULE}`)
    .optional(),
}).refine(
  ({ token: _, ...actor }) => jsonBytes(actor) <= SIZES.actor,
  `an actor takes at most ${formatBytes(SIZES.actor)}. Pass only the claims that tools need.`,
);

/** The actor as a message carries it, with its token apart and sealed. */
export async function senderOf(
  { session, workflowId }: Address,
  { token: given, ...actor }: ActorOptions,
): Promise<Pick<Message, "actor" | "token">> {
  const token = typeof given === "function" ? await given() : given;
  if (token === undefined) return { actor };
  if (!isToken(token)) throw invalidInput(`options.actor.token: the function must return ${TOKEN_RULE}.`);
  return {
    actor,
    token: session.stores.tokens.seal(token, { root: workflowId, actorId: actor.id, tenant: actor.tenant }),
  };
}
