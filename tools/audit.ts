import { randomBytes } from "node:crypto";
import type { AuditFact } from "../core/audit.ts";
import type { Json } from "../core/json.ts";
import { idempotencyKeyOf } from "./arguments.ts";
import type { Arguments, Call } from "./call.ts";

/** Puts on record that a `once` call is about to begin. If this throws, it must not. */
export async function recordIntent(call: Call, args: Arguments): Promise<void> {
  if (call.tool.effect !== "once") return;
  await record(call, { kind: "intent", input: args.json, idempotencyKey: idempotencyKeyOf(call, args) });
}

/** For a late success that no journal will hold. The writer has warned of any failure. */
export async function recordLate(call: Call, input: Json): Promise<void> {
  await record(call, { kind: "late", status: "ok", input }).catch(() => {});
}

async function record(call: Call, own: Omit<AuditFact, "id" | "at">): Promise<void> {
  const { task, stores, name: tool, attempt, workflowId } = call;
  const { agent, actor, turn, callId, hook, audit: { root, ...approval } = {} } = task;
  // An attempt happens once and writes once, so its records need no id that could be found again.
  const [id, at] = [randomBytes(16).toString("hex"), new Date().toISOString()];
  const fact = { id, at, turn, callId, tool, hook, attempt, ...approval, ...own };
  await stores.audit?.write({ conversation: workflowId, root, agent, actor: actor.id }, [fact]);
}
