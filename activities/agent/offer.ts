// Decides which tools a turn starts with: all of them, or a search and the few that are always offered.
import { jsonBytes } from "../../core/base/json.ts";
import { FIND_TOOLS, isBuiltIn } from "../../core/base/names.ts";
import { COUNTS, SIZES } from "../../core/base/sizes.ts";
import type { Agent } from "../../core/define/agent.ts";
import { fitsRequest } from "../../core/journal/found-tools.ts";
import type { AgentSpec, ToolSpec } from "../../core/journal/spec.ts";
import { withDeclarations } from "../../tools/script/declarations.ts";
import { type Candidate, type Catalogue, loadAll } from "../../tools/search/catalogue.ts";
import { findToolsTool } from "../../tools/search/find-tools.ts";
import { type ServedTool, toolSpecOf } from "../../tools/spec.ts";

export interface Offer extends Pick<AgentSpec, "tools" | "search"> {
  leftOut: string[];
}

interface Available {
  own: ToolSpec[];
  mcp: Candidate[];
}

/** `bare` is the agent's spec with no tools. */
export async function offerOf(agent: Agent, bare: AgentSpec, { own, mcp }: Available): Promise<Offer> {
  if (!agent.toolSearch && own.length + mcp.length <= COUNTS.toolsInRequest) {
    const { tools, leftOut } = await loadAll(mcp);
    const all = withDeclarations([...own, ...tools]);
    if (fitsRequest(bare, all)) return { tools: all, leftOut };
  }
  const names = [...alwaysOffered(agent), ...(typeof agent.toolChoice === "object" ? [agent.toolChoice.tool] : [])];
  const room = SIZES.agent - jsonBytes(bare);
  // A tool that no request can hold stays in, so that the spec is refused with its size.
  const stays = (tool: ToolSpec): boolean => names.includes(tool.name) || needsNoSearch(tool) || jsonBytes(tool) > room;
  const { tools, leftOut } = await loadAll(
    mcp.filter(({ name, path = name }) => names.includes(name) || names.includes(path)),
  );
  const undoes = own.some(({ runs }) => runs?.in === "handoff" && runs.undoes);
  const { spec: find } = await servedFindTool(agent);
  return { tools: withDeclarations([find, ...own.filter(stays), ...tools]), search: undoes ? { undoes } : {}, leftOut };
}

export function alwaysOffered({ toolSearch }: Agent): readonly string[] {
  return (typeof toolSearch === "object" && toolSearch.always) || [];
}

/** Its spec is the same with any catalogue, or with none. */
export async function servedFindTool(agent: Agent, catalogue?: () => Promise<Catalogue>): Promise<ServedTool> {
  const tool = findToolsTool(catalogue);
  return { tool, spec: await toolSpecOf(FIND_TOOLS, tool, agent, FIND_TOOLS) };
}

/** These are ways of working, which no model would think to search for. */
function needsNoSearch({ name, runs }: ToolSpec): boolean {
  return isBuiltIn(name) || runs?.in === "question" || runs?.in === "script";
}
