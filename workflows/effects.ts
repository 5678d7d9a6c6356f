import { patched, workflowInfo } from "@temporalio/workflow";
import { afterStep, type EffectOrder, type Serves } from "../core/effect.ts";
import type { Call } from "../core/journal.ts";
import { canonicalJson } from "../core/json.ts";
import type { ToolSpec } from "../core/spec.ts";
import type { BaseTask, CallResult } from "../core/work.ts";
import type { KnownCall } from "./call.ts";
import { type Conversation, firstRunIdOf, specOf, type Turn } from "./state.ts";
import { stepEntries } from "./step.ts";

export const CLAIMS_PATCH = "claims";

/** What a call's activity needs to know it for a repeat of another. */
export function effectFieldsOf(
  conversation: Conversation,
  { turn, call, tool }: KnownCall,
): Pick<BaseTask, "serves" | "order" | "claim"> {
  if (tool.effect === "read" || tool.runs?.in === "agent" || !patched(CLAIMS_PATCH)) return {};
  const serves = servesOf(conversation, turn);
  const { epoch, latest } = orderOf(conversation, turn);
  if (tool.effect === "idempotent") return { serves, order: { epoch, latest } };
  const { workflowId, taskQueue } = workflowInfo();
  const root = conversation.state.parent?.root ?? workflowId;
  const approval = stepEntries(conversation, "request").find(({ request }) => request.callId === call.id);
  const notifies = specOf(conversation).notifies || undefined;
  return { serves, claim: { root, taskQueue, notifies, repeats: approval?.repeats } };
}

export function servesOf(conversation: Conversation, turn: Turn): Serves {
  const { state } = conversation;
  return (
    state.parent?.serves ?? {
      conversation: firstRunIdOf(conversation),
      message: turn.serves ?? turn.id,
      startedAt: turn.startedAt,
      background: state.children.flatMap(({ detached, callId }) => (detached ? callId : [])),
    }
  );
}

/** A turn that a background result starts does not know the order of the turn that it serves, so it starts its own. */
export function orderOf({ state }: Conversation, turn: Turn): EffectOrder {
  return turn.order ?? state.parent?.order ?? { epoch: turn.serves ? turn.id : "", latest: {} };
}

/** Keeps what an attempt may have done, for the calls that follow it. */
export function noteEffect(conversation: Conversation, { turn, tool }: KnownCall, result: CallResult): void {
  if (result.type !== "outcome" || tool.effect === "read" || tool.runs?.in === "agent") return;
  const { mark, outcome } = result;
  if (tool.effect === "once" && mark) turn.unsettled.push(mark);
  const mayHaveRun = ["ok", "running", "unknown"].includes(outcome.status) || outcome.error?.kind === "bad_result";
  const effect = tool.effect === "once" ? mayHaveRun && "once" : mark;
  const order = orderOf(conversation, turn);
  if (effect) turn.order = { ...order, open: [...(order.open ?? []), effect] };
}

export function noteSubAgentEffects(conversation: Conversation, turn: Turn, reported: EffectOrder | undefined): void {
  const order = orderOf(conversation, turn);
  if (reported) turn.order = { ...order, reported: [...(order.reported ?? []), reported] };
}

export function endStepEffects(turn: Turn): void {
  turn.order &&= afterStep(turn.order);
}

/** Whether `later` is plainly the same `once` effect as `earlier`. It then goes second, and so needs no approval if the first ran. */
export function isDuplicate(tools: readonly ToolSpec[], earlier: Call, later: Call): boolean {
  const tool = earlier.tool === later.tool ? tools.find(({ name }) => name === later.tool) : undefined;
  if (tool?.effect !== "once" || tool.policy.repeatable || tool.runs?.in === "agent") return false;
  return canonicalJson(earlier.input) === canonicalJson(later.input) && patched(CLAIMS_PATCH);
}
