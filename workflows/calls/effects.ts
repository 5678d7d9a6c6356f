import { patched, workflowInfo } from "@temporalio/workflow";
import { canonicalJson } from "../../core/base/json.ts";
import type { Call } from "../../core/journal/entries.ts";
import type { ToolSpec } from "../../core/journal/spec.ts";
import type { BaseTask } from "../../core/wire/activities.ts";
import type { Serves } from "../../core/wire/effect.ts";
import { type Conversation, firstRunIdOf, specOf, type Turn } from "../state.ts";
import { stepEntries } from "../step/open-step.ts";
import type { KnownCall } from "./call.ts";
import { orderBefore } from "./effect-order.ts";

export const CLAIMS_PATCH = "claims";

/** What a call's activity needs to know it for a repeat of another. */
export function effectFieldsOf(
  conversation: Conversation,
  { turn, call, tool }: KnownCall,
): Pick<BaseTask, "serves" | "order" | "claim"> {
  if (tool.effect === "read" || tool.runs?.in === "agent" || !patched(CLAIMS_PATCH)) return {};
  const serves = servesOf(conversation, turn);
  if (tool.effect === "idempotent") return { serves, order: orderBefore(conversation, turn) };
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

/** Whether `later` is plainly the same `once` effect. It then goes second, and needs no approval if the first ran. */
export function isDuplicate(tools: readonly ToolSpec[], earlier: Call, later: Call): boolean {
  const tool = earlier.tool === later.tool ? tools.find(({ name }) => name === later.tool) : undefined;
  if (tool?.effect !== "once" || tool.policy.repeatable || tool.runs?.in === "agent") return false;
  return canonicalJson(earlier.input) === canonicalJson(later.input) && patched(CLAIMS_PATCH);
}
