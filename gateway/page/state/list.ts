import type { Conversations } from "../../http/schemas.ts";
import type { Address } from "../net/api.ts";

export type Summary = Pick<Conversations["conversations"][number], "agent" | "id" | "title" | "at" | "requests">;

/** The gateway's list lags, so what this tab has `seen` fills its gaps, and has the last word on the open one. */
export function listOf(
  listed: readonly Summary[] | undefined,
  seen: readonly Summary[],
  current: Address | undefined,
): Summary[] | undefined {
  if (!listed && seen.length === 0) return undefined;
  const same = (a: Address, b: Address | undefined): boolean => a.agent === b?.agent && a.id === b.id;
  const merged = (listed ?? []).map((each) => {
    const own = seen.find((other) => same(other, each));
    if (!own) return each;
    const at = Date.parse(own.at) > Date.parse(each.at) ? own.at : each.at;
    return { ...each, at, title: each.title || own.title, requests: (same(each, current) ? own : each).requests };
  });
  const missing = seen.filter((own) => !merged.some((each) => same(each, own)));
  return [...missing, ...merged].sort((a, b) => b.at.localeCompare(a.at));
}
