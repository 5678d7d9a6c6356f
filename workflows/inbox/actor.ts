// Only this module writes the conversation's actor and token.

import { isOwner, renewed } from "../../core/base/actor.ts";
import { COUNTS } from "../../core/base/sizes.ts";
import type { Actor } from "../../core/define/tool.ts";
import type { TurnRetry, Updates } from "../../core/wire/conversation.ts";
import { refusal, refusalText } from "../errors.ts";
import { actorOf, type Conversation, type ConversationView, type State } from "../state.ts";

/** The first message names the owner. A token replaces the last one at once, so that running calls get it too. */
export function acceptActor(state: State, { actor, token }: Pick<TurnRetry, "actor" | "token">): void {
  state.token = token ?? state.token;
  state.actor ??= actor;
}

/** Takes over the owner's newest claims. */
export function renewActor(state: State, actor: Actor): void {
  state.actor = renewed(state.actor, actor);
}

/** An adoption moves a conversation that was begun without a tenant into one. */
export function checkAdoption({ state: { actor } }: ConversationView, adoption: Updates["adopt"]): void {
  const { actorId: id, tenant } = adoption ?? {};
  if (typeof id !== "string" || typeof tenant !== "string" || !tenant || tenant.length > COUNTS.idLength) {
    throw refusal("invalid_input", "An adoption is { actorId, tenant }.");
  }
  if (!actor || !isOwner({ ...actor, tenant: actor.tenant ?? tenant }, { id, tenant })) {
    throw refusal("wrong_actor", refusalText("wrong_actor"));
  }
}

export function acceptAdoption(conversation: Conversation, { tenant }: Updates["adopt"]): void {
  conversation.state.actor = { ...actorOf(conversation), tenant };
}
