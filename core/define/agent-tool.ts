import { z } from "zod";
import { hashOf } from "../base/hash.ts";
import { clip } from "../base/text.ts";
import type { Agent } from "./agent.ts";
import type { Config } from "./config.ts";
import type { AnyTool, Schema, Tool, ToolOptions } from "./tool.ts";

const TASK = z.object({
  task: z.string().regex(/\S/).describe("What to do, with all that is needed: the agent sees nothing else."),
});

export interface AgentToolOptions<Input extends Schema>
  extends Pick<
    ToolOptions<Input, unknown>,
    "check" | "rateLimit" | "needsApproval" | "requestTimeout" | "validation" | "toModel" | "maxResultBytes"
  > {
  /** What the calling model is told of this tool. Default: made from the sub-agent's instructions. */
  description?: string;
  /** The arguments' schema. The sub-agent gets them as JSON. Default: `{ task }`, and it gets the task's text. */
  input?: Input;
}

/**
 * A tool that runs another agent as a child workflow, with a fresh context and the same actor. Name an agent of the
 * config to let agents call themselves or each other.
 */
export function agentTool<Input extends Schema = typeof TASK>(
  agent: Agent | string,
  options: AgentToolOptions<Input> = {},
): Tool<Input> & { agent: Agent | string } {
  const { description = descriptionOf(agent), input = TASK as Schema as Input } = options;
  return { ...options, description, input, effect: "once", agent };
}

export function subAgentOf(tool: AnyTool): Agent | string | undefined {
  return (tool as { agent?: Agent | string }).agent;
}

/** Adds the agents that only a tool refers to, each named `<its parent>.<the tool>`. */
export function withSubAgents(config: Config): Config {
  const agents = new Map(Object.entries(config.agents));
  for (const [parent, { tools = {} }] of agents) {
    for (const [name, tool] of typeof tools === "function" ? [] : Object.entries(tools)) {
      const agent = subAgentOf(tool);
      if (typeof agent !== "object" || [...agents.values()].includes(agent)) continue;
      const plain = `${parent}.${name}`;
      const safe = plain.replace(/[^\w.-]/g, "_").slice(0, 55);
      agents.set(safe === plain && !agents.has(plain) ? plain : `${safe}-${hashOf(plain).slice(0, 8)}`, agent);
    }
  }
  return { ...config, agents: Object.fromEntries(agents) };
}

function descriptionOf(agent: Agent | string): string {
  const instructions = (agent as Partial<Agent> | undefined)?.instructions;
  const role = typeof instructions === "string" ? ` Its instructions: ${clip(instructions, 300)}` : "";
  return `Hand a task to another agent, and get its answer.${role}`;
}
