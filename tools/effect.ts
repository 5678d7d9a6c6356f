import { randomBytes } from "node:crypto";
import { actorFields } from "../core/base/actor.ts";
import { hashOf } from "../core/base/hash.ts";
import { markOf } from "../core/wire/activities.ts";
import { epochOf } from "../core/wire/effect.ts";
import type { Arguments, Call } from "./call.ts";
import { withoutDefaults } from "./schema/index.ts";

/** What makes this call the same effect as another. It throws if the tool's `key` does, or gives no text. */
export async function effectOf(
  { tool, task, workflowId }: Call,
  { json, value }: Omit<Arguments, "effect">,
  signal: AbortSignal,
): Promise<Arguments["effect"]> {
  if (!tool.key) return { input: tool.effect === "read" ? json : await withoutDefaults(tool.input, json) };
  const key: unknown = await tool.key(value, { actor: task.actor, workflowId, signal });
  if (typeof key === "string" && key !== "") return { key };
  throw new Error("The tool's key function must return a string that is not empty.");
}

/** An MCP tool goes by its server's name for it, since its name here depends on the agent's other tools. */
export function effectNameOf({ name, spec }: Call): string {
  const { mcp } = spec.policy;
  return mcp ? `${mcp.server}/${mcp.tool}` : name;
}

/** Where the recorded policy and this worker's differ, the stricter wins. */
export function isRepeatable({ spec, task }: Call): boolean {
  return spec.policy.repeatable === true && task.policy.repeatable === true;
}

/** Equal `idempotent` calls have equal marks, by which the workflow keeps their order. */
export function markFor({ name, tool }: Call, { json, effect }: Arguments): string | undefined {
  if (tool.effect === "read") return undefined;
  return markOf(name, tool.effect === "idempotent" && "input" in effect ? effect.input : json);
}

export function idempotencyKeyOf(call: Call, args: Arguments): string {
  const { seed, serves, order } = call.task;
  if (!order || isRepeatable(call)) return hashOf(seed, call.name, args.json);
  const epoch = epochOf(order, markFor(call, args) as string);
  return hashOf(
    effectNameOf(call),
    args.effect,
    "key" in args.effect ? null : [serves?.conversation, serves?.message, epoch],
  );
}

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
