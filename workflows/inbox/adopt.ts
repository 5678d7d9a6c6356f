// Moves a conversation that was begun without a tenant into one.
import { isOwner } from "../../core/base/actor.ts";
import { COUNTS } from "../../core/base/sizes.ts";
import type { Updates } from "../../core/wire/conversation.ts";
import { refusal, refusalText } from "../refusal.ts";
import { actorOf, type Conversation } from "../state.ts";

export function checkAdoption({ state: { actor } }: Conversation, adoption: Updates["adopt"]): void {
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
