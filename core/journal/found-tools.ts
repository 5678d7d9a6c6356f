// The spec of an agent that searches has the tools that are always offered, and after them those that were found.
import { hashOf } from "../base/hash.ts";
import { isJsonObject, jsonBytes } from "../base/json.ts";
import { FIND_TOOLS } from "../base/names.ts";
import { COUNTS, SIZES } from "../base/sizes.ts";
import { BYTES_PER_TOKEN } from "./context.ts";
import { callsOf, type Entry, entriesOf } from "./entries.ts";
import type { AgentSpec, ToolSpec, UnloadedTool } from "./spec.ts";

/** Found tools stay until they pass one of these. Then half must go, so that the next change of this kind is far off. */
const KEPT = { count: COUNTS.foundTools, bytes: SIZES.foundTools, windowShare: 0.25 };
/** The most of a model's window that all tools may take. */
const WINDOW_SHARE = 0.5;
const REMEMBERED_UNLOADED = 100;

/** Whether one request can hold these tools. `bare` is the agent with none. */
export function fitsRequest(bare: AgentSpec, tools: readonly ToolSpec[]): boolean {
  return fitsLimits(bare, tools) && fitsWindow(bare, tools);
}

export function foundToolsOf({ tools, search }: AgentSpec): ToolSpec[] {
  return tools.slice(tools.length - (search?.found ?? 0));
}

/** Every tool that the conversation may have called. */
export function knownToolsOf(spec: AgentSpec | undefined): UnloadedTool[] {
  return [...(spec?.tools ?? []), ...(spec?.search?.unloaded ?? [])];
}

/** The names that the searches among these entries gave, oldest first. */
export function namesFoundIn(entries: readonly Entry[]): string[] {
  return entriesOf(entries, "outcome").flatMap(({ tool, result }) => {
    const tools = tool === FIND_TOOLS && isJsonObject(result) && Array.isArray(result.tools) ? result.tools : [];
    return tools.flatMap((each) => (isJsonObject(each) && typeof each.name === "string" ? each.name : []));
  });
}

/**
 * Offers the `wanted` tools too, as many as a request holds. New ones go last and the others keep their order, so the
 * start of the prompt stays the same. If too many are found, those stay that `context` called last, and then the newest.
 */
export function withFound(spec: AgentSpec, wanted: readonly ToolSpec[], context: readonly Entry[] = []): AgentSpec {
  const held = foundToolsOf(spec);
  const always = spec.tools.slice(0, spec.tools.length - held.length);
  const added = wanted.filter(({ name }) => !spec.tools.some((tool) => tool.name === name));
  const all = [...held, ...added];
  const bare = { ...spec, tools: [] };
  const fits = (tools: ToolSpec[]): boolean => fitsLimits(bare, [...always, ...tools]) && fitsWindow(bare, tools);
  let found = all;
  if (!isWithin(spec, all, 1) || !fits(all)) {
    const called = entriesOf(context, "reply").flatMap((reply) => callsOf(reply).map(({ tool }) => tool));
    const byUse = held.toReversed().sort((a, b) => called.lastIndexOf(b.name) - called.lastIndexOf(a.name));
    const kept: ToolSpec[] = [];
    for (const tool of new Set([...wanted.filter((each) => all.includes(each)), ...byUse])) {
      const next = [...kept, tool];
      if ((wanted.includes(tool) || isWithin(spec, next, 0.5)) && fits(next)) kept.push(tool);
    }
    found = all.filter((tool) => kept.includes(tool));
  }

  const baseHash = spec.search?.baseHash ?? spec.hash;
  const tools = [...always, ...found];
  const hash = found.length > 0 ? hashOf(baseHash, found) : baseHash;
  return withUnloaded(
    { ...spec, tools, search: { ...spec.search, baseHash, found: found.length }, hash },
    spec,
    context,
  );
}

/** Keeps the effects of the tools that were called and are offered no more, since edits and compactions ask for them. */
export function withUnloaded(spec: AgentSpec, before: AgentSpec | undefined, context: readonly Entry[]): AgentSpec {
  if (!spec.search || !before) return spec;
  const called = new Set(entriesOf(context, "outcome").map(({ tool }) => tool));
  const unloaded = [...(before.search?.unloaded ?? []), ...before.tools.filter(({ name }) => called.has(name))]
    .filter(({ name }) => !spec.tools.some((tool) => tool.name === name))
    .map(({ name, effect, runs }) => ({ name, effect, ...(runs?.in === "agent" && { runs }) }));
  return { ...spec, search: { ...spec.search, unloaded: unloaded.slice(-REMEMBERED_UNLOADED) } };
}

function fitsLimits(bare: AgentSpec, tools: readonly ToolSpec[]): boolean {
  return tools.length <= COUNTS.toolsInRequest && jsonBytes(bare) + jsonBytes(tools) <= SIZES.agent;
}

/** However small a model is, it gets as many tools as one search gives. */
function fitsWindow(spec: AgentSpec, tools: readonly ToolSpec[]): boolean {
  return tools.length <= COUNTS.searchResults || shownBytes(tools) <= windowBytes(spec) * WINDOW_SHARE;
}

function isWithin(spec: AgentSpec, found: readonly ToolSpec[], share: number): boolean {
  const bytes = Math.min(KEPT.bytes, windowBytes(spec) * KEPT.windowShare);
  return found.length <= KEPT.count * share && shownBytes(found) <= bytes * share;
}

function shownBytes(tools: readonly ToolSpec[]): number {
  return jsonBytes(tools.map(({ name, description, schema }) => [name, description, schema]));
}

function windowBytes({ models }: AgentSpec): number {
  return Math.min(...models.map(({ contextWindow }) => contextWindow)) * BYTES_PER_TOKEN;
}
