import { isJsonObject } from "../core/base/json.ts";
import type { Deed } from "../core/journal/entries.ts";
import { markOf } from "../core/wire/activities.ts";
import type { Arguments, Call } from "./call.ts";
import { isRepeatable } from "./effect.ts";
import { withoutDefaults } from "./schema/index.ts";

/**
 * The same effect among those that a fork's source had in the turns that the fork left behind. The source's claims go
 * when it is deleted, so the fork carries this list. A key's claim outlives its conversation, and needs none.
 */
export async function inheritedDeed(call: Call, { json, effect }: Arguments): Promise<Deed | undefined> {
  const { name, task, tool } = call;
  const deeds = task.serves?.inherits?.deeds;
  if (!deeds || "key" in effect || task.hook || isRepeatable(call)) return undefined;
  const marks = [json, task.input, effect.input].map((input) => markOf(name, input));
  const same: Deed[] = [];
  for (const deed of deeds.list.filter((each) => each.tool === name && each.mark)) {
    const plain = isJsonObject(deed.input) && markOf(name, await withoutDefaults(tool.input, deed.input));
    if (marks.some((mark) => mark === deed.mark || mark === plain)) same.push(deed);
  }
  const unlisted = deeds.more > 0 ? ({ tool: name, status: "unknown" } as const) : undefined;
  return same.findLast(({ status }) => status === "done") ?? same[0] ?? unlisted;
}
