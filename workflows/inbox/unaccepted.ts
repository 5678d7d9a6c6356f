// What a conversation remembers of messages that it has not accepted: refusals, and cancels that came first.
import { actorKey } from "../../core/base/actor.ts";
import type { RefusalCode } from "../../core/base/errors.ts";
import { COUNTS } from "../../core/base/sizes.ts";
import type { Message, MessageRef } from "../../core/wire/conversation.ts";
import { keyOf } from "../record.ts";
import type { MessageKey, State, StateView } from "../state.ts";

export function rememberRefusal(state: State, { id, actor }: Partial<Message>, code: RefusalCode): void {
  if (typeof id !== "string") return;
  state.refused ??= [];
  state.refused.push({ ...messageKey({ messageId: id, actorId: actor?.id, tenant: actor?.tenant }), code });
  if (state.refused.length > COUNTS.refusals) state.refused.shift();
}

/** A message that was refused may be sent again under its id, and accepted. */
export function forgetRefusal(state: State, message: Message): void {
  state.refused &&= state.refused.filter(not(matches(refTo(message))));
}

export function rememberedRefusal(state: StateView, ref: MessageRef): RefusalCode | undefined {
  return state.refused?.findLast(matches(ref))?.code;
}

/** Whether `ref` is another tenant's, or means a message from someone other than the owner, who may use the same id. */
export function isWrongActor(state: StateView, ref: MessageRef): boolean {
  if (!state.actor || ref.actorId === undefined) return false;
  if (ref.tenant !== state.actor.tenant) return true;
  if (ref.actorId === state.actor.id) return false;
  return ref.own === true || rememberedRefusal(state, ref) === "wrong_actor";
}

export function rememberCancel(state: State, ref: MessageRef): void {
  state.earlyCancels ??= [];
  state.earlyCancels.push(messageKey(ref));
  if (state.earlyCancels.length > COUNTS.earlyCancels) state.earlyCancels.shift();
}

/** Whether the message was cancelled before it arrived. From here on its id is known, so the cancel can go. */
export function takeEarlyCancel(state: State, message: Message): boolean {
  const before = state.earlyCancels?.length;
  state.earlyCancels &&= state.earlyCancels.filter(not(matches(refTo(message))));
  return state.earlyCancels?.length !== before;
}

function refTo({ id, actor }: Message): MessageRef {
  return { messageId: id, actorId: actor.id, tenant: actor.tenant };
}

function messageKey({ messageId, actorId: id, tenant }: MessageRef): MessageKey {
  return { key: keyOf(messageId), actor: typeof id === "string" ? keyOf(actorKey({ id, tenant })) : undefined };
}

function matches(ref: MessageRef): (other: MessageKey) => boolean {
  const { key, actor } = messageKey(ref);
  return (other) => other.key === key && (!actor || !other.actor || other.actor === actor);
}

function not<T>(test: (item: T) => boolean): (item: T) => boolean {
  return (item) => !test(item);
}
