import { isJsonObject, type Json } from "../core/base/json.ts";
import type { Deed, KeySource } from "../core/journal/entries.ts";
import { plainMarkOf } from "../core/repair/plain-mark.ts";
import { markOf } from "../core/wire/activities.ts";
import type { Doubt } from "../core/wire/effect.ts";
import type { Arguments, Call } from "./call.ts";
import { withoutDefaults } from "./schema/index.ts";

type Effect = Pick<Arguments, "json" | "effect">;

/**
 * The same effect among those that a fork took over from its source. The source's claims go when it is deleted, so the
 * fork carries this list. A key's claim outlives its conversation, and needs none.
 */
export async function inheritedDeed(call: Call, args: Effect): Promise<Deed | undefined> {
  const deeds = call.task.serves?.inherits?.deeds;
  if (!deeds || "key" in args.effect || call.task.hook) return undefined;
  const same = await equalCalls(deeds.list, call, args);
  const mayBeUnlisted = deeds.more > 0 || deeds.list.some(({ unlisted }) => unlisted);
  const unlisted = mayBeUnlisted ? ({ tool: call.name, status: "unknown" } as const) : undefined;
  return same.findLast(({ status }) => status === "done") ?? same[0] ?? unlisted;
}

/** What an equal call made its idempotency key from, in a turn that this one replaced or that its fork left behind. */
export async function inheritedKeys(call: Call, args: Effect): Promise<KeySource | undefined> {
  const { inherits, keyed = [] } = call.task.serves ?? {};
  const deeds = [...(inherits?.deeds.list ?? []), ...keyed].filter(({ keys }) => keys);
  return (await equalCalls(deeds, call, args))[0]?.keys ?? inherits?.keys;
}

/** The equal calls that have failed, and may have taken effect. */
export function equalDoubts({ name, task, spec }: Call, json: Json): Doubt[] {
  if (!task.doubts) return [];
  const [marks, plain] = [[json, task.input].map((input) => markOf(name, input)), plainMarkOf(spec, json)];
  return task.doubts.filter((doubt) => doubt.plain === plain || marks.includes(doubt.mark));
}

async function equalCalls(deeds: Deed[], { name, task, tool }: Call, { json, effect }: Effect): Promise<Deed[]> {
  if ("key" in effect) return [];
  const marks = [json, task.input, effect.input].map((input) => markOf(name, input));
  const same: Deed[] = [];
  for (const deed of deeds.filter((each) => each.tool === name && each.mark)) {
    const plain = isJsonObject(deed.input) && markOf(name, await withoutDefaults(tool.input, deed.input));
    if (marks.some((mark) => mark === deed.mark || mark === plain)) same.push(deed);
  }
  return same;
}
