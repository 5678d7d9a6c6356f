import { randomBytes } from "node:crypto";
import { actorFields } from "../core/base/actor.ts";
import { hashOf } from "../core/base/hash.ts";
import type { Json } from "../core/base/json.ts";
import type { KeySource } from "../core/journal/entries.ts";
import type { KeyOrigin, Outcome } from "../core/journal/outcome.ts";
import { undoNameOf } from "../core/journal/undo.ts";
import { markOf } from "../core/wire/activities.ts";
import { appliesTo, type Doubt, epochOf } from "../core/wire/effect.ts";
import { keyClaimIds } from "../temporal/claims.ts";
import type { Arguments, Call } from "./call.ts";
import { equalDoubts, inheritedKeys } from "./inherited.ts";
import { withoutDefaults } from "./schema/index.ts";

/** Set for an `idempotent` call that goes on with the keys of a turn that was taken back, or of a call in doubt. */
type EarlierKeys = { keys?: KeySource | undefined; doubts?: Doubt[] | undefined };

/** What makes this call the same effect as another, and its mark. It throws if the tool's `key` gives no text. */
export async function effectOf(
  call: Call,
  { json, value }: Pick<Arguments, "json" | "value">,
  signal: AbortSignal,
): Promise<Pick<Arguments, "effect" | "mark"> & EarlierKeys> {
  const { name, tool, task, workflowId } = call;
  const markFor = (input: Json): string | undefined => (tool.effect === "read" ? undefined : markOf(name, input));
  if (!tool.key) {
    const input = tool.effect === "read" ? json : await withoutDefaults(tool.input, json);
    if (tool.effect !== "idempotent") return { effect: { input }, mark: markFor(json) };
    const args = { json, effect: { input } };
    const earlier = { keys: await inheritedKeys(call, args), doubts: equalDoubts(call, json) };
    // Equal `idempotent` calls get equal marks, which the workflow uses to keep them in order.
    return { effect: { input }, mark: markFor(input), ...earlier };
  }
  const key: unknown = await tool.key(value, { actor: task.actor, workflowId, signal });
  if (typeof key === "string" && key !== "") return { effect: { key }, mark: markFor(json) };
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

export function idempotencyKeyOf(call: Call, args: Arguments & EarlierKeys): string {
  let key = firstKeyOf(call, args);
  while (call.task.serves?.undone?.includes(key) || args.undone?.includes(key)) key = hashOf(key, "undone");
  return key;
}

/** Passes over each idempotency key whose undo has a claim. The tool's service would take the call for a repeat. */
export async function withUndoneKeys(call: Call, args: Arguments): Promise<Arguments> {
  const { name, tool, claims, stores } = call;
  if (tool.effect !== "idempotent" || !tool.undo) return args;
  const key = idempotencyKeyOf(call, args);
  const holders = await claims.readLatest(keyClaimIds(stores.names, undoNameOf(name), key));
  if (!holders.some(({ status }) => status === "done")) return args;
  return withUndoneKeys(call, { ...args, undone: [...(args.undone ?? []), key] });
}

function firstKeyOf(call: Call, args: Arguments & EarlierKeys): string {
  const { seed, order, script } = call.task;
  if (!order || isRepeatable(call)) return hashOf(seed, call.name, args.json);
  const origin = sameKeyOf(call, args)?.origin ?? ownOriginOf(call, args);
  const again = script?.again ? [script.again] : [];
  return hashOf(effectNameOf(call), args.effect, "key" in args.effect ? null : [...origin, ...again]);
}

/** Set if the call takes the key of an equal one that is in doubt. */
export function sameKeyOf(call: Call, args: Arguments & EarlierKeys): Outcome["sameKey"] {
  if (!args.doubts?.length) return undefined;
  const own = ownOriginOf(call, args);
  const doubt = args.doubts.find((each) => appliesTo(each, own));
  return doubt && { mark: doubt.mark, origin: doubt.origin, own };
}

function ownOriginOf({ task }: Call, { keys, mark }: Arguments & EarlierKeys): KeyOrigin {
  const { serves, order } = task as Required<typeof task>;
  return [...(keys ?? [serves.conversation, serves.message]), epochOf(order, mark as string)];
}

/** Writes to the audit trail that a `once` call is about to begin. If this throws, the call must not begin. */
export async function recordIntent(call: Call, args: Arguments): Promise<void> {
  if (call.tool.effect !== "once") return;
  const { task, stores, name: tool, attempt, workflowId } = call;
  const { agent, actor, turn, callId, hook, audit: { root, ...approval } = {} } = task;
  // A random id will do: an attempt writes its intent only once, so there is no duplicate to recognise.
  const [id, at] = [randomBytes(16).toString("hex"), new Date().toISOString()];
  const intent = { kind: "intent", input: args.json, idempotencyKey: idempotencyKeyOf(call, args) } as const;
  const fact = { id, at, turn, callId, tool, hook, attempt, ...approval, ...intent };
  await stores.audit?.write({ conversation: workflowId, root, agent, ...actorFields(actor) }, [fact]);
}
