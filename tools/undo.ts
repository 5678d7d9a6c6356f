// The worker's side of undo: the tool that an undo is run as, and the model's built-in.

import { z } from "zod";
import type { Json } from "../core/base/json.ts";
import type { Agent } from "../core/define/agent.ts";
import { subAgentOf } from "../core/define/agent-tool.ts";
import type { Config } from "../core/define/config.ts";
import { handoffTargetOf } from "../core/define/handoff-tool.ts";
import type { AnyTool } from "../core/define/tool.ts";
import { undoNameOf } from "../core/journal/undo.ts";
import type { ServedTool } from "./spec.ts";

export const undoTool: AnyTool = {
  description:
    "Undo earlier calls of this conversation, newest first, when the user wants them taken back. With no arguments it undoes all calls of the last turn that made any. The result says what was undone and what was not: tell the user both.",
  input: z.object({
    callIds: z.array(z.string()).max(100).optional().describe("Only the calls with these ids."),
    tool: z.string().optional().describe("Only the last call to this tool."),
  }),
  // It changes nothing itself. Each undo is a call of its own.
  effect: "read",
};

/** Whether the model can make a call that has an undo, itself or through a sub-agent. */
export function hasUndo({ tools = {}, mcp = {} }: Agent, config: Config, seen = new Set<Agent["tools"]>()): boolean {
  if (Object.values(mcp).some((server) => Object.values(server.tools ?? {}).some((tool) => tool?.undo))) return true;
  if (typeof tools !== "object" || seen.has(tools)) return false;
  seen.add(tools);
  return Object.values(tools).some((tool) => {
    const named = subAgentOf(tool);
    const below = typeof named === "string" ? config.agents[named] : named;
    return !tool.hidden && (tool.undo || (below && hasUndo(below, config, seen)));
  });
}

/** Whether an agent has such a call, or can hand over to one that has, however many handoffs away. */
export function leadsToUndo(agent: string, config: Config, seen = new Set<string>()): boolean {
  const own = config.agents[agent];
  if (!own || seen.has(agent)) return false;
  seen.add(agent);
  const tools = typeof own.tools === "object" ? own.tools : {};
  const targets = Object.values(tools).flatMap((tool) => handoffTargetOf(tool) ?? []);
  return hasUndo(own, config) || targets.some((target) => leadsToUndo(target, config, seen));
}

/**
 * A tool's `undo` as a `once` tool of its own. It has none of the tool's gates, which judged the call and not this.
 * Its key is the idempotency key of the call, if that has one, so that its claim tells later calls not to use it.
 */
export function undoOf({ tool, spec }: ServedTool, result: Json, key: string | undefined): ServedTool | undefined {
  const { undo, description, input, validation, heartbeatTimeout } = tool;
  if (!undo || !spec.undo) return undefined;
  const { queue, mcp: _, ...times } = spec.undo;
  const policy = { fingerprint: "undo", undoes: spec.name, repeatable: true, queue } as const;
  return {
    tool: {
      ...{ description, input, validation, heartbeatTimeout, effect: "once", timeout: `${times.timeoutMs}ms` },
      key: key === undefined ? undefined : () => key,
      run: async (value, context) => void (await undo(value, result as never, context)),
    },
    spec: {
      ...{ name: undoNameOf(spec.name), description, schema: spec.schema, effect: "once", policy, ...times },
      ...{ requestMs: spec.requestMs, reconciles: false, holds: false, fallsBack: false },
    },
  };
}
