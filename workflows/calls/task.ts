import { FIND_TOOLS } from "../../core/base/names.ts";
import type { ToolSpec } from "../../core/journal/spec.ts";
import type { BaseTask } from "../../core/wire/activities.ts";
import { keyedByOrder } from "../../core/wire/effect.ts";
import { FIRST_GRACE_MS } from "../activities.ts";
import { auditForCall } from "../audit/audit.ts";
import { parentsOf } from "../children/signals.ts";
import { actorOf, type Conversation, type ConversationView, isAttended, specOf, type Turn, tokenOf } from "../state.ts";
import type { KnownCall } from "./call.ts";
import { effectFieldsOf, unsettledIn } from "./effects.ts";

/** All that a call's attempts need, whether a conversation makes them or a workflow that has only this call. */
export interface PreparedCall {
  tool: ToolSpec;
  /** The activity's input. It is built for each attempt, since a message may have brought a newer token. */
  task(): BaseTask;
  /** How long the call is offered to other workers once one has handed it back. */
  graceMs: number;
  turn: Pick<Turn, "cancelled" | "stale">;
  run: Pick<Conversation, "firstLiveTask" | "quickCalls">;
}

/** For a workflow that has only this call: a background call's, or an unknown outcome's. */
export function prepareStandalone(tool: ToolSpec, task: BaseTask, graceMs = FIRST_GRACE_MS): PreparedCall {
  return { tool, graceMs, task: () => task, turn: {}, run: { quickCalls: new Map() } };
}

export function prepareCall(conversation: ConversationView, known: KnownCall): PreparedCall {
  const { state } = conversation;
  const { turn, call, tool, place } = known;
  // Read once, since all attempts must have the same idempotency key.
  const effect = effectFieldsOf(conversation, known);
  const searches = tool.name === FIND_TOOLS;
  const task = (): BaseTask => {
    const marks = { read: [], idempotent: turn.unclaimed ?? [], once: unsettledIn(conversation, turn) }[tool.effect];
    return {
      input: call.input,
      callId: call.id,
      agent: state.agent,
      actor: actorOf(conversation),
      turn: turn.id,
      telemetry: turn.telemetry,
      ...place,
      ...effect,
      above: tool.effect !== "read" && state.parent ? parentsOf(conversation) : undefined,
      policy: effect.order && !tool.policy.repeatable ? keyedByOrder(tool.policy) : tool.policy,
      chosenFor: turn.chosenFor,
      token: tool.policy.mcp || searches ? tokenOf(conversation) : undefined,
      clashes: searches ? specOf(conversation).clashes : undefined,
      attended: tool.policy.mcp && !place.hook ? isAttended(conversation) : undefined,
      unsettled: marks.length > 0 ? marks : undefined,
      audit: tool.effect === "once" ? auditForCall(conversation, call.id) : undefined,
    };
  };
  return { tool, task, turn, run: conversation, graceMs: specOf(conversation).deployGraceMs };
}
