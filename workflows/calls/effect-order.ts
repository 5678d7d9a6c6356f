import { type CallResult, markOf } from "../../core/wire/activities.ts";
import { afterStep, type EffectOrder } from "../../core/wire/effect.ts";
import type { Conversation, Turn } from "../state.ts";
import type { KnownCall } from "./call.ts";

/** The order as the last step left it, which a call or a sub-agent of this step starts from. */
export function orderBefore(conversation: Conversation, turn: Turn): EffectOrder {
  const { epoch, latest, seen } = orderOf(conversation, turn);
  return { epoch, latest, seen };
}

/** Keeps what an attempt may have done, for the calls that follow it. */
export function noteEffect(
  conversation: Conversation,
  known: KnownCall,
  { result, hasClaims }: { result: CallResult; hasClaims: boolean },
): void {
  const { turn, tool } = known;
  if (tool.effect === "read" || tool.runs?.in === "agent") return;
  const mark = result.type === "outcome" ? result.mark : undefined;
  if (tool.effect === "once" && mark) turn.unsettled.push(mark);
  const order = orderOf(conversation, turn);
  const effect = tool.effect === "once" ? effectOf(known, result, order) : (mark ?? effectOf(known, result, order));
  if (!effect) return;
  turn.order = { ...order, open: [...(order.open ?? []), effect] };
  if (!hasClaims) turn.unclaimed = [...(turn.unclaimed ?? []), effect];
}

export function noteSubAgentEffects(conversation: Conversation, turn: Turn, reported: EffectOrder | undefined): void {
  const order = orderOf(conversation, turn);
  if (reported) turn.order = { ...order, reported: [...(order.reported ?? []), reported] };
}

export function endStepEffects(turn: Turn): void {
  turn.order &&= afterStep(turn.order);
}

/**
 * The call's mark, if it counts as an effect. After a reset a `once` call is a repeat, and must move the order as it did
 * when it ran. A repeat of one that the turn has seen does not.
 */
function effectOf({ tool, call }: KnownCall, result: CallResult, { seen }: EffectOrder): string | undefined {
  const outcome = result.type === "outcome" ? result.outcome : undefined;
  const mark = markOf(tool.name, (result.type === "approval" ? result.input : outcome?.input) ?? call.input);
  const mayHaveRun =
    ["ok", "running", "unknown"].includes(outcome?.status ?? "") || outcome?.error?.kind === "bad_result";
  const isRepeat = outcome?.error?.kind === "already_done" || (result.type === "approval" && result.repeats);
  return mayHaveRun || (isRepeat && seen?.includes(mark) === false) ? mark : undefined;
}

/** A turn that a background result starts does not know the order of the turn that it serves, so it starts its own. */
function orderOf({ state }: Conversation, turn: Turn): EffectOrder {
  const first = turn.serves ? { epoch: turn.id, latest: {} } : { epoch: "", latest: {}, seen: [] };
  return turn.order ?? state.parent?.order ?? first;
}
