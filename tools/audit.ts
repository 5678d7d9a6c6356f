import { randomBytes } from "node:crypto";
import { actorFields } from "../core/actor.ts";
import type { Arguments, Call } from "./call.ts";
import { idempotencyKeyOf } from "./effect.ts";

/** Puts on record that a `once` call is about to begin. If this throws, it must not. */
export async function recordIntent(call: Call, args: Arguments): Promise<void> {
  if (call.tool.effect !== "once") return;
  const { task, stores, name: tool, attempt, workflowId } = call;
  const { agent, actor, turn, callId, hook, audit: { root, ...approval } = {} } = task;
  // An attempt happens once and writes once, so its record needs no id that could be found again.
  const [id, at] = [randomBytes(16).toString("hex"), new Date().toISOString()];
  const intent = { kind: "intent", input: args.json, idempotencyKey: idempotencyKeyOf(call, args) } as const;
  const fact = { id, at, turn, callId, tool, hook, attempt, ...approval, ...intent };
  await stores.audit?.write({ conversation: workflowId, root, agent, ...actorFields(actor) }, [fact]);
}
