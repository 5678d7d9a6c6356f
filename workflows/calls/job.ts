import type { Json } from "../../core/base/json.ts";
import type { ToolSpec } from "../../core/journal/spec.ts";
import type { BaseTask, CallTask } from "../../core/wire/activities.ts";
import { auditForCall } from "../audit/audit.ts";
import { parentsOf } from "../children/parents.ts";
import { actorOf, type Conversation, specOf, type Turn, tokenOf } from "../state.ts";
import type { KnownCall } from "./call.ts";
import { effectFieldsOf } from "./effects.ts";

/** All that a call's attempts need, whether a conversation makes them or a background workflow does. */
export interface Job {
  tool: ToolSpec;
  /** Asked for each attempt, since a message may have brought a newer token. */
  task(): BaseTask;
  graceMs: number;
  turn: Pick<Turn, "cancelled" | "stale">;
}

export interface Approval {
  input: Json;
}

export interface AttemptOptions extends Pick<CallTask, "mode" | "result"> {
  approval?: Approval;
}

export function jobOf(conversation: Conversation, known: KnownCall): Job {
  const { state } = conversation;
  const { turn, call, tool, place } = known;
  // Once for all attempts, which must have one idempotency key.
  const effect = effectFieldsOf(conversation, known);
  const task = (): BaseTask => {
    const unsettled = { read: [], idempotent: turn.unclaimed ?? [], once: unsettledIn(conversation, turn) }[
      tool.effect
    ];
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
      policy: tool.policy,
      token: tool.policy.mcp && tokenOf(conversation),
      unsettled: unsettled.length > 0 ? unsettled : undefined,
      audit: tool.effect === "once" ? auditForCall(conversation, call.id) : undefined,
    };
  };
  return { tool, task, turn, graceMs: specOf(conversation).deployGraceMs };
}

/** Marks of the calls without a claim that may have taken effect: this turn's, its callers', and those in the background. */
export function unsettledIn({ state }: Conversation, turn: Turn): string[] {
  const running = state.children.flatMap(({ detached, claimed, mark }) => (detached && !claimed ? mark : []));
  return [...new Set([...turn.unsettled, ...(turn.unclaimed ?? []), ...(state.parent?.unsettled ?? []), ...running])];
}
