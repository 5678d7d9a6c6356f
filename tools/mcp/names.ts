import { hashOf } from "../../core/base/hash.ts";
import { isToolName } from "../../core/base/names.ts";
import type { McpOrigin } from "../../core/define/mcp.ts";

const REMEMBERED_CLASHES = 200;

export interface Naming {
  /** The agent's own tools, which always keep their names. */
  own: readonly string[];
  /** Names that have clashed in this conversation. They stay prefixed even while one of the servers is down. */
  clashes: readonly string[];
}

/** A name for each tool: its own or, where that is ambiguous, `<server>_<tool>`. The order of the tools plays no part. */
export function nameTools(
  origins: readonly McpOrigin[],
  { own, clashes }: Naming,
): { names: string[]; clashes: string[] } {
  const isShared = sharedAmong([...own, ...origins.map(({ tool }) => tool)]);
  const all = new Set([...clashes, ...origins.map(({ tool }) => tool).filter(isShared)]);
  const wanted = origins.map((origin) => (all.has(origin.tool) ? prefixed(origin) : usableName(origin)));
  const isTaken = sharedAmong([...own, ...wanted]);
  return {
    names: origins.map((origin, index) => {
      const name = wanted[index] as string;
      return name !== origin.tool && isTaken(name) ? hashed(origin) : name;
    }),
    clashes: [...all].slice(0, REMEMBERED_CLASHES),
  };
}

/** The tool's own name, if it can be an activity's. */
export function usableName(origin: McpOrigin): string {
  return isToolName(origin.tool) ? origin.tool : prefixed(origin);
}

function prefixed(origin: McpOrigin): string {
  const name = `${origin.server}_${origin.tool}`.replace(/[\s\p{C}]/gu, "_");
  return isToolName(name) ? name : hashed(origin);
}

function hashed({ server, tool }: McpOrigin): string {
  return `mcp_${`${server}_${tool}`.replace(/[^\w-]/g, "_").slice(0, 50)}_${hashOf(server, tool).slice(0, 8)}`;
}

function sharedAmong(names: readonly string[]): (name: string) => boolean {
  const counts = new Map<string, number>();
  for (const name of names) counts.set(name, (counts.get(name) ?? 0) + 1);
  return (name) => (counts.get(name) ?? 0) > 1;
}
